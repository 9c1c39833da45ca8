#include "record/log/mpi/standstill.h"

#include <algorithm>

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

}  // namespace

bool is_stuck(std::istream& log, const Limits& limits, double seconds_still) {
  // A rank's last record may be of a thread that has long gone on, so with threads only time can tell.
  constexpr double patience_with_threads = 3;
  LogReader reader(log, "the recording", limits);
  const mpi::Execution execution = mpi::survey(reader);
  if (mpi::Faults(execution, reader.declared()).has_discord()) return true;
  if (execution.has_threads) return seconds_still >= patience_with_threads;
  const auto finishes = [&](mpi::CallId call) { return can_finish(execution, execution.calls[call]); };
  const bool are_all_finalizing =
      std::ranges::all_of(execution.ranks, [](const mpi::RankEnd& end) { return end.finalize.has_value(); });
  return (!are_all_finalizing || seconds_still >= patience_with_threads) &&
         std::ranges::none_of(execution.ranks, [&](const mpi::RankEnd& end) {
           if (!end.last_wait) return false;
           const std::vector<mpi::CallId>& requests = end.last_wait->requests;
           return end.last_wait->quorum == Quorum::all ? std::ranges::all_of(requests, finishes)
                                                       : std::ranges::any_of(requests, finishes);
         });
}

}  // namespace rehearse::detail::call_log
