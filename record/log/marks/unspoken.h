#pragma once

#include "record/log/records/marks.h"

// Marks that the recorder makes by itself. Unlike a program's, they have no name.
namespace rehearse::detail::call_log {

// A thread has waited for its turn as it began, woke, or started another. It is a push to no queue.
inline Mark awakening_at(FrameId stack) { return {.stack = stack, .form = Mark::Form::push}; }

inline bool is_awakening(const Mark& mark) {
  return mark.form == Mark::Form::push && mark.name == none<TextId>;
}

// The log of a run that was stuck ends with one for each thread that slept until another of its rank would
// wake it. It is a pop from no queue.
inline Mark sleep_at(FrameId stack, std::uint64_t threads_waiting_for_ranks) {
  return {.stack = stack, .form = Mark::Form::pop, .number = threads_waiting_for_ranks};
}

inline bool is_sleep(const Mark& mark) { return mark.form == Mark::Form::pop && mark.name == none<TextId>; }

}  // namespace rehearse::detail::call_log
