#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

// The words in which the values of a real job are judged. Call logs store these enumerations by number.
namespace rehearse::detail {

// What declares a parameter's copies equal.
enum class Replication : std::uint8_t { ddp, dtensor, fsdp };

// What is compared with the reference. An update is what a step adds to a parameter.
enum class ValueKind : std::uint8_t { gradient, update, fetched };

// What a difference from the reference looks like.
enum class Look : std::uint8_t {
  unlike,
  multiple,
  zero,
  not_finite,
  not_added,     // The ranks' copies differ, and their sum is right.
  not_averaged,  // Their mean is.
};

// Why a comparison with the reference decides nothing.
enum class ReferenceDoubt : std::uint8_t {
  shapes_only,
  reference_failed,
  several_ranks,  // The script starts them itself.
  nothing_compared,
  too_large,
  unreadable,
  random_numbers,
  batch_statistics,
  other_start,  // A parameter has other values before the first step.
  unmatched,    // The reference has no parameter of which a rank's is all or part.
  unowned,      // No rank has some part of a parameter of the reference.
  other_steps,
  other_fetches,
  not_finite,  // In the reference.
  rounding,    // It has grown past the tolerance.
};

struct UndecidedValues {
  ReferenceDoubt doubt;
  std::string subject;  // A tensor's name, or a source of random numbers.

  auto operator<=>(const UndecidedValues&) const = default;
};

// Which values of a recording were looked at.
struct ValueChecks {
  std::uint64_t replicated = 0;  // Parameters, or shards of them, whose copies were held against each other.
  std::uint64_t referenced = 0;  // Tensors that were held against a run on one rank.
  std::uint64_t reference_steps = 0;
  double largest_error = 0;  // Of those that agree with the reference, relative to their norms.
  std::optional<UndecidedValues> undecided;
};

}  // namespace rehearse::detail
