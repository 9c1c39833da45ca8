#pragma once

#include "record/log/records/marks.h"

// The log of a run that was stuck ends with a mark for each thread that slept until another of its rank would
// wake it. That is a pop from no queue. Its number says how many of the rank's threads waited for other
// ranks.
namespace rehearse::detail::call_log {

inline Mark sleep_at(FrameId stack, std::uint64_t threads_waiting_for_ranks) {
  return {.stack = stack, .form = Mark::Form::pop, .number = threads_waiting_for_ranks};
}

inline bool is_sleep(const Mark& mark) { return mark.form == Mark::Form::pop && mark.name == none<TextId>; }

}  // namespace rehearse::detail::call_log
