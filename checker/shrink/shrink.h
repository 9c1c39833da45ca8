#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "checker/check.h"

namespace rehearse::detail {

// It may throw `InputError`, or leave the job malformed.
using JobEdit = std::function<void(Job&)>;

struct Shrunk {
  Job job;
  Finding finding;
  std::vector<Rank> ranks_before;  // What each of its ranks was.
  bool is_minimal = true;          // No one task, message or rank can go. Else the work ran out first.
  // What was done to the job. Done to the same job without its fault, they should leave a right one, which is
  // how the tests know that the cause is still the same.
  std::vector<JobEdit> edits;
};

// Cuts a job down to the fewest ranks and tasks that keep its first error, under the first of the options'
// models. Nothing if it has no error, or one that no plan can show.
//
// Every cut keeps a right plan right: a message goes with both its ends, and what a task ordered stays in
// order without it. So the cuts cannot make a receive lose its send. Only an order that goes through
// another rank is lost with its messages.
std::optional<Shrunk> shrink(const Job& job, const CheckOptions& options);

}  // namespace rehearse::detail
