#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/tensor_type.h"
#include "plan/finding.h"
#include "plan/task.h"

// What only the marks in a real runtime can show.
namespace rehearse::detail::causes {

// A tick, a feed or a fetch.
struct StepMark {
  Role role;
  std::string name;  // Of a feed or a fetch.
  Place place;
};

// `later` can be reached before `earlier`, although their roles forbid it.
struct EarlyMark {
  Rank rank;
  std::uint64_t step;
  StepMark later;
  StepMark earlier;
  bool is_missing = false;  // This step has no such mark, so `earlier` is another step's.
};

// A pop that has no push, or that does not wait and can come before it.
struct EarlyPop {
  Rank rank;
  std::string queue;
  std::uint64_t item;
  Place pop;
  std::optional<Place> push;
};

struct OverlappingFirings {
  Rank rank;
  std::string actor;
  Place later;
  Place earlier;
};

// The runtime is wrong about whether a rank has a part of a feed or a fetch.
struct WrongHolding {
  enum class Witness : std::uint8_t { reference, own_marks };

  Rank rank;
  std::string name;
  bool is_claimed;
  Place claim;
  Witness witness;
  std::optional<Place> evidence;  // The tensor's declaration, or the rank's own feed or fetch.
  std::vector<Rank> owners;       // By the reference.
};

// A marked part does not fit the reference's tensor.
struct WrongPart {
  enum class Flaw : std::uint8_t {
    undeclared,  // The reference has no such variable.
    outside,
    size,
    unlike_copy,  // Another part has other values for the same elements.
    uncovered,    // No part has some of the tensor's elements.
  };

  Flaw flaw;
  Rank rank;
  std::string name;
  std::optional<std::uint64_t> step;  // Nothing for a variable.
  Box box;
  std::uint64_t bytes;
  Place place;
  TensorType whole;
  std::optional<Place> declaration;
};

}  // namespace rehearse::detail::causes
