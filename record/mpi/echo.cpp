#include "record/mpi/echo.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "base/hash.h"
#include "record/process/caller.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct Echoes {
  struct Test {
    std::uint64_t key = 0;
    std::uint32_t repeats = 0;
  };

  std::uint64_t current = 0;  // The key of the test under way, or 0.
  std::uint64_t actions = 0;  // Of the thread, when `tests` failed.
  std::array<Test, 4> tests{};
};

constinit thread_local Echoes echoes;

}  // namespace

Echo::Echo(const void* site, std::uintptr_t results, int count, const MPI_Request* requests) {
  constexpr int most_requests = 64;
  if (count <= 0 || count > most_requests || requests == nullptr) return;
  std::uint64_t key = mix(reinterpret_cast<std::uintptr_t>(site), results);
  for (MPI_Request request : std::span(requests, static_cast<std::size_t>(count)))
    key = mix(key, std::hash<MPI_Request>{}(request));
  Echoes& own = echoes;
  own.current = key;
  const auto known = std::ranges::find(own.tests, key, &Echoes::Test::key);
  says_not_yet_ = known != own.tests.end() && known->repeats > 0 && own.actions == recorder::caller().actions;
  if (says_not_yet_) --known->repeats;
}

Echo::~Echo() { echoes.current = 0; }

void Echo::repeat_failure() {
  constexpr std::uint32_t repeats = 31;
  Echoes& own = echoes;
  if (own.current == 0) return;
  if (own.actions != recorder::caller().actions) own.tests = {};
  own.actions = recorder::caller().actions;
  auto place = std::ranges::find(own.tests, own.current, &Echoes::Test::key);
  if (place == own.tests.end()) place = std::ranges::min_element(own.tests, {}, &Echoes::Test::repeats);
  *place = {own.current, repeats};
}

}  // namespace rehearse::detail::mpi_layer
