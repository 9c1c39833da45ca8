#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checker/shrink/shrink.h"

// A finding about outputs needs a reference, which cannot be cut down task by task. So each of these makes a
// job whose reference asks for one thing only.
namespace rehearse::detail {

struct Isolation {
  JobEdit edit;
  // What a right plan would need, although the finding does not. Ids are those after the edit.
  std::vector<std::pair<Rank, TaskId>> tasks_to_keep;
  std::vector<Rank> ranks_to_keep;
};

// Each opaque kernel becomes a feed that is named after its result, and the first one that misreads becomes
// the only fetch. What is left to get right is one value's way to one buffer.
std::optional<Isolation> isolate_wrong_value(const Job& job, const Finding& finding, Model model,
                                             const Limits& limits);

// Leaves only the fetches of the output that the finding is about.
std::optional<Isolation> isolate_ownership(const Job& job, const Finding& finding);

// What the one fetch of an isolated job gets, as a formula.
std::string fetched_formula(const Plan& plan, Model model, const Limits& limits);

}  // namespace rehearse::detail
