#include "record/log/mpi/standstill.h"

#include <algorithm>

#include "record/log/marks/deadlock.h"
#include "record/log/mpi/faults.h"
#include "record/log/mpi/survey.h"

namespace rehearse::detail::call_log {
namespace {

// Whether it needs no call that the log lacks.
bool can_finish(const mpi::Execution& execution, const mpi::Request& request) {
  if (request.form != mpi::Request::Form::collective)
    return request.partner != none<mpi::CallId> || request.fate == mpi::Request::Fate::cancelled;
  return std::ranges::count(execution.gatherings[request.gathering].members, none<mpi::CallId>,
                            &mpi::Attendance::call) == 0;
}

bool can_any_last_wait_end(const mpi::Execution& execution) {
  const auto finishes = [&](mpi::CallId call) { return can_finish(execution, execution.calls[call]); };
  return std::ranges::any_of(execution.ranks, [&](const mpi::RankEnd& end) {
    if (!end.last_wait) return false;
    const std::vector<mpi::CallId>& requests = end.last_wait->requests;
    return end.last_wait->quorum == Quorum::all ? std::ranges::all_of(requests, finishes)
                                                : std::ranges::any_of(requests, finishes);
  });
}

}  // namespace

bool is_stuck(std::istream& log, const Limits& limits, double seconds_still) {
  // A rank's last record may be of a thread that has long gone on, so with threads only time can tell.
  constexpr double patience_with_threads = 3;
  LogReader reader(log, "the recording", limits);
  const mpi::Execution execution = mpi::survey(reader);
  if (mpi::Faults(execution, reader.declared()).has_discord()) return true;
  const marks::Sleepers sleepers = marks::sleepers_in(log, limits);
  if (sleepers == marks::Sleepers::hopeless) return true;
  const bool has_waited = seconds_still >= patience_with_threads;
  const bool are_all_finalizing =
      std::ranges::all_of(execution.ranks, [](const mpi::RankEnd& end) { return end.finalize.has_value(); });
  // Idle workers beside a slow transfer are no deadlock.
  if (sleepers == marks::Sleepers::behind_ranks)
    return has_waited && !are_all_finalizing && !can_any_last_wait_end(execution);
  if (execution.has_threads) return has_waited;
  return (!are_all_finalizing || has_waited) && !can_any_last_wait_end(execution);
}

}  // namespace rehearse::detail::call_log
