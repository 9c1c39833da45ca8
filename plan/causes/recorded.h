#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "plan/causes/mention.h"
#include "plan/causes/unwritten_sink.h"
#include "plan/value_checks.h"

// What only the recording of a real program can show.
namespace rehearse::detail::causes {

struct Crash {
  Rank rank;
  bool has_raised;     // Else it was killed by a signal, or exited.
  std::string detail;  // The error, the signal or the status.
  Place place;
  bool is_last_seen_there;  // It left no stack, so the place is that of its last recorded action.
};

// NCCL has paired two messages by position that the program has told apart by their tags.
struct IgnoredTags {
  Mention receive;
  std::uint32_t wanted;
  Mention send;
  std::uint32_t given;
};

// Calls that pair have as many elements, but in another shape or in another order in memory.
struct UnlikeLayouts {
  struct End {
    Mention call;
    std::vector<std::uint64_t> sizes;
    std::vector<std::uint64_t> strides;
  };

  End first;
  End second;
  bool differ_in_order;
};

// Two ranks make the same two calls in opposite orders. These are the first of each, which pair.
struct SwappedCalls {
  // What tells the two calls apart: what their tensors are to the program, their stacks, their variables,
  // where their tensors were made, or in which order.
  enum class Clue : std::uint8_t { meaning, line, variable, making, order };
  struct Side {
    Mention call;
    std::string tensor;  // Its meaning or its variable.
    Place made;
  };

  Clue clue;
  Side first;
  Side second;
};

// The first step after which copies that are declared equal are not.
struct DifferingCopies {
  enum class Onset : std::uint8_t { before_step, gradients, update, no_step };

  std::string name;
  Replication replication;
  std::uint32_t step;
  Onset onset;
  Rank rank;  // It takes the step at `place`.
  Rank other;
  Place place;
  std::set<Rank> ranks;
  std::uint64_t parameters = 1;  // How many part at that step.
};

// The first tensor that differs from that of the same program on one rank.
struct UnlikeOneRank {
  std::string name;
  ValueKind what;
  std::uint32_t step;  // Or the number of the fetch.
  Look look;
  double error;  // The norm of the difference, over that of the reference.
  double ratio;  // The multiple of the reference that comes nearest.
  std::uint32_t job_size;
  std::uint32_t differing;  // How many such tensors differ at that step, and how many do not.
  std::uint32_t agreeing;
  Place place;
  std::set<Rank> ranks;
};

// The first two calls that pair although they come from different lines, after which the ranks stay out of
// step.
struct Divergence {
  Mention odd;  // Its rank makes this call more often than the other does.
  Mention other;
};

// Memory that nothing wrote, or a value that depends on it, has come to where it matters.
struct UnwrittenArrival {
  Rank rank;
  Place origin;
  Place arrival;
  UnwrittenSink sink;
  std::string name;  // Of the parameter, or empty.
};

// A branch is decided on a value that only some ranks have. In another run it was changed, with this result.
struct TurnedBranch {
  Place branch;
  Place read;
  std::vector<Rank> ranks;
  std::string value;
  std::shared_ptr<const Finding> symptom;
};

}  // namespace rehearse::detail::causes
