#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "checker/shrink/shrink.h"

namespace rehearse::detail {

// A property that does not hold, which is a bug of ours or of an operator's rules.
struct Breach {
  std::string property;
  std::string message;
};

// How often each property was really put to the test.
using Tally = std::map<std::string, std::uint64_t>;

// What `check` and the plain explorer say of one job under one model.
struct Comparison {
  std::set<Kind> checked;
  std::set<Kind> explored;
  std::uint64_t peak_bytes = 0;
  bool is_decided = true;  // `check` was not inconclusive.

  // `check` names first causes, so it may name fewer kinds.
  bool agrees() const { return !is_decided || checked.empty() == explored.empty(); }
};

// Nothing if the job has too many states for the explorer.
std::optional<Comparison> compare_with_explorer(const Scenario& scenario, Model model,
                                                std::size_t most_states);

// Whether a job without its fault is still proved after the cuts that shrank the job with it.
bool passes_when_undone(Job right, const Shrunk& shrunk, Model model);

// The first property that the scenario breaks. The seed decides orders, inputs and a planted fault.
std::optional<Breach> first_breach(const Scenario& scenario, bool is_right, std::uint64_t seed, Tally& tally);

}  // namespace rehearse::detail
