#include "record/mpi/completion.h"

#include <algorithm>

#include "record/mpi/api/replace.h"
#include "record/mpi/echo.h"

namespace rehearse::detail::mpi_layer {
namespace {

enum class Asking : std::uint8_t { wait, test, peek };

std::optional<Completions> ask_mpi(Asking asking, Quorum quorum, int count, const MPI_Request* requests,
                                   MPI_Status* statuses, bool has_one_status) {
  if (count < 0 || (count > 0 && requests == nullptr)) return std::nullopt;
  // NOLINTNEXTLINE(bugprone-branch-clone): the two differ in some MPIs.
  const bool is_ignored = has_one_status ? statuses == MPI_STATUS_IGNORE : statuses == MPI_STATUSES_IGNORE;
  if (!is_ignored && statuses == nullptr && count > 0) return std::nullopt;
  return complete({quorum, count, const_cast<MPI_Request*>(requests), is_ignored ? nullptr : statuses,
                   has_one_status, asking != Asking::wait, asking == Asking::peek});
}

// A wait has no flag.
Outcome flagged(const std::optional<Completions>& result, int* flag) {
  if (!result) return std::nullopt;
  if (flag != nullptr) *flag = result->is_over ? 1 : 0;
  return result->error;
}

Outcome ask_for_one(Asking asking, const MPI_Request* request, int* flag, MPI_Status* status) {
  if (asking != Asking::wait && flag == nullptr) return std::nullopt;
  return flagged(ask_mpi(asking, Quorum::all, 1, request, status, true), flag);
}

Outcome ask_for_all(Asking asking, int count, const MPI_Request* requests, int* flag, MPI_Status* statuses) {
  if (asking != Asking::wait && flag == nullptr) return std::nullopt;
  return flagged(ask_mpi(asking, Quorum::all, count, requests, statuses, false), flag);
}

Outcome ask_for_any(Asking asking, int count, const MPI_Request* requests, int* index, int* flag,
                    MPI_Status* status) {
  if (index == nullptr || (asking != Asking::wait && flag == nullptr)) return std::nullopt;
  const auto result = ask_mpi(asking, Quorum::any, count, requests, status, true);
  if (result) *index = result->indices.empty() ? MPI_UNDEFINED : result->indices[0];
  return flagged(result, flag);
}

Outcome ask_for_some(Asking asking, int count, const MPI_Request* requests, int* found, int* indices,
                     MPI_Status* statuses) {
  if (found == nullptr || (count > 0 && indices == nullptr)) return std::nullopt;
  const auto result = ask_mpi(asking, Quorum::some, count, requests, statuses, false);
  if (!result) return std::nullopt;
  *found = result->has_active ? static_cast<int>(result->indices.size()) : MPI_UNDEFINED;
  std::ranges::copy(result->indices, indices);
  return result->error;
}

std::uintptr_t key_of_results(const int* flag, const int* index) {
  return reinterpret_cast<std::uintptr_t>(flag) ^ reinterpret_cast<std::uintptr_t>(index) << 16U;
}

int not_yet(int* flag, int* index) {
  *flag = 0;
  if (index != nullptr) *index = MPI_UNDEFINED;
  return MPI_SUCCESS;
}

}  // namespace

// clang-format off
#define ECHO(count, requests, flag, index)                                                   \
  const Echo echo(__builtin_return_address(0), key_of_results(flag, index), count, requests); \
  if (echo.says_not_yet()) return not_yet(flag, index)

FOLLOW(Wait, 2, ask_for_one(Asking::wait, a0, nullptr, a1))
FOLLOW(Waitall, 3, ask_for_all(Asking::wait, a0, a1, nullptr, a2))
FOLLOW(Waitany, 4, ask_for_any(Asking::wait, a0, a1, a2, nullptr, a3))
FOLLOW(Waitsome, 5, ask_for_some(Asking::wait, ARGUMENTS_5))

FOLLOW_AFTER(ECHO(1, a0, a1, nullptr), Test, 3, ask_for_one(Asking::test, ARGUMENTS_3))
FOLLOW_AFTER(ECHO(a0, a1, a2, nullptr), Testall, 4, ask_for_all(Asking::test, ARGUMENTS_4))
FOLLOW_AFTER(ECHO(a0, a1, a3, a2), Testany, 5, ask_for_any(Asking::test, ARGUMENTS_5))
FOLLOW(Testsome, 5, ask_for_some(Asking::test, ARGUMENTS_5))

FOLLOW(Request_get_status, 3, ask_for_one(Asking::peek, &a0, a1, a2))
SINCE_MPI_4_1(
FOLLOW(Request_get_status_all, 4, ask_for_all(Asking::peek, ARGUMENTS_4))
FOLLOW(Request_get_status_any, 5, ask_for_any(Asking::peek, ARGUMENTS_5))
FOLLOW(Request_get_status_some, 5, ask_for_some(Asking::peek, ARGUMENTS_5))
)

FOLLOW(Start, 1, start_requests(1, a0))
FOLLOW(Startall, 2, start_requests(a0, a1))
FOLLOW(Request_free, 1, free_request(a0))
// clang-format on

}  // namespace rehearse::detail::mpi_layer
