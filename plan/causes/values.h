#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/compare.h"
#include "graph/whole_batch.h"
#include "plan/causes/mention.h"

namespace rehearse::detail::causes {

// Which of a buffer's values.

struct ValueDate {
  std::uint32_t step = 0;
  std::optional<std::uint32_t> microbatch;  // If the buffer takes several values in a step.
};

// Two calls pair, but are for different steps or micro-batches.
struct MisdatedCalls {
  Mention first;
  ValueDate first_date;
  Mention second;
  ValueDate second_date;
};

struct StaleRead {
  struct Write {
    Mention writer;
    ValueDate date;
    bool is_complete;  // All the acts that make the value have run.
  };

  Mention reader;
  Place place;
  BufferName buffer;
  bool has_first_value;             // Before anything writes it.
  std::optional<ValueDate> wanted;  // Nothing for that first value.
  std::optional<Write> got;         // Nothing if it has not been written.
};

// Symbolic values.

struct UnwrittenMemory {
  Mention fetch;
  Rank rank;
  BufferName buffer;
};

struct WrongDtype {
  Mention fetch;
  Place reference;
  DType expected;
};

struct WrongOperand {
  // The first elements in which two values of one length differ.
  struct Difference {
    std::int64_t begin;
    std::int64_t end;
    std::optional<Formula> surplus;
    std::optional<Formula> lack;
  };
  struct Giver {
    Mention call;
    Formula value;
  };

  Mention reader;
  Formula got;
  Formula expected;
  std::int64_t count = 0;
  std::int64_t expected_count = 0;
  std::optional<Difference> difference;  // Nothing if they have nothing in common.
  std::optional<Mention> writer;
  std::vector<Giver> givers;  // The first few, if a call brought the value.
  std::optional<Place> reference;
};

// A receive gets another message than the one that it needs.
struct WrongMessage {
  using Content = std::variant<Formula, Meaning>;
  struct Journey {
    std::uint64_t position;  // Among the messages between the two ranks, counted from 1.
    Mention send;
    std::optional<Mention> receive;
  };

  Content expected;
  Content got;
  Journey delivered;              // It has a receive.
  std::optional<Journey> wanted;  // If some send has what the receive needs.
};

// Outputs differ from the reference, and this is where a value first went astray.
struct WrongOutputs {
  using Origin = std::variant<WrongDtype, WrongOperand, WrongMessage>;

  Origin origin;
  std::vector<std::string> outputs;  // Each once.
};

// A compiled plan against its logical graph.

struct FalseClaim {
  enum class Flaw : std::uint8_t {
    malformed,
    unlike_other_ranks,
    wrong_rate,
    wrong_operand_count,
    not_a_sum,
    needs_no_kernel,
    invalid_layouts,  // For the operator `name`.
    wrong_function,   // The same.
    repeated_fetch,
    fetch_unlike_graph,
    fetch_unlike_other_ranks,
    writes_constant,     // The input `name`.
    wrong_shape,         // It reads `shape`, and its layout gives `other_shape`.
    filled_from_another  // It reads `shape`, which a call has filled from `other_shape`.
  };

  Flaw flaw;
  std::string name;
  Shape shape;
  Shape other_shape;
  Mention task;
};

struct MissingUpdate {
  Rank rank;
  std::string variable;
  Place place;
};

struct WrongSlice {
  // Some addends of a box of one node of the graph.
  struct Slice {
    std::string name;                   // Of the input or the operator.
    std::optional<std::uint32_t> node;  // Nothing for an input.
    Box box;
    std::int64_t addends = 1;
    std::int64_t all_addends = 1;
    std::optional<std::uint32_t> microbatch;
    std::int64_t divisor = 1;
    Shape position;  // In the buffer.
  };
  struct Slices {
    std::vector<Slice> first_few;
    std::uint64_t count = 0;
  };

  Mention reader;
  Slices got;
  Slices needed;
  std::optional<Mention> writer;
};

// Real numbers.

struct DifferingNumbers {
  struct Output {
    std::string name;
    Rank rank;
    std::optional<std::uint32_t> step;  // If the run has several.
    TensorType type;
    TensorType expected_type;
    std::optional<TensorComparison> comparison;  // Only if those are the same.
  };

  Arithmetic arithmetic = Arithmetic::modular;
  std::uint64_t compared = 0;
  std::uint64_t differing = 0;
  std::vector<Output> first_few;
  Place first_fetch;
};

// A variable, or what updates it.
struct StateName {
  enum class Part : std::uint8_t { variable, gradient, addend };

  Part part;
  std::string variable;

  auto operator<=>(const StateName&) const = default;
};

// What training has left in memory after the last step.
struct DifferingState {
  struct Fault {
    StateName name;
    Rank rank;
    std::optional<Rank> other_copy;  // What it differs from, if not the reference.
    StateComparison comparison;
  };

  std::uint32_t steps = 1;
  std::uint64_t compared = 0;
  std::uint64_t differing = 0;
  std::vector<Fault> first_few;
  Place first_buffer;
};

struct UnlikeWholeBatch {
  BatchDeviation::Why why;
  std::uint32_t microbatches;
  Place origin;
  std::optional<std::string> fetch;  // Nothing for a loss.
};

}  // namespace rehearse::detail::causes
