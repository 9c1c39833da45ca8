#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "formats/models/model.h"

namespace rehearse::detail::mining {

// Neighbouring steps of one model.
struct Run {
  std::uint32_t first = 0;
  std::uint32_t length = 0;

  std::uint32_t end() const { return first + length; }
};

// Where an operand was last seen, as an operand or a result. Two runs are wired alike exactly if each
// operand's link either leaves both or leads to the same place in both.
struct Link {
  static constexpr std::uint32_t never = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t step = never;
  std::uint32_t slot = 0;
};

// An operator that depends on an input of its model. Any other only prepares a weight.
struct Step {
  std::uint64_t token;  // A hash of its name, and of which operands are weights.
  std::uint32_t model;
  std::uint32_t node;
  std::uint32_t first_link;
  std::uint32_t live_before = 0;  // How many tensors a cut before it would cross.
};

// The steps of some models in a row: all that mining needs to keep of them.
struct Sequence {
  std::vector<Step> steps;
  std::vector<Link> links;
  std::uint32_t model_count = 0;

  void add(const model::ImportedModel& model);
  std::span<const Link> links_of(std::uint32_t step) const;
  // Whether the run that starts at step `first` can go on to `step`.
  bool reaches(std::uint32_t first, std::uint32_t step) const {
    return step < steps.size() && steps[step].model == steps[first].model;
  }
};

// Folds a token and its links into the hash of a run that starts at step `first`.
std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t token, std::span<const Link> links,
                          std::uint32_t first);
// Of its operators' names and wiring. It is the same on every machine.
std::uint64_t structural_hash(const Sequence& sequence, Run run);

}  // namespace rehearse::detail::mining
