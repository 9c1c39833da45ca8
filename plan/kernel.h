#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "graph/signatures.h"
#include "plan/ids.h"

namespace rehearse::detail {

// In lowest terms, with a positive denominator.
struct Fraction {
  std::int64_t numerator = 0;
  std::int64_t denominator = 1;

  auto operator<=>(const Fraction&) const = default;
};

// The fraction that a script most likely means by `value`, so that 0.1 is 1/10, 0.9999999 is just that, and
// 1 - 0.9999999 is 1/10000000. It is within 1e-12 of `value`, and within one part in 1e7. The size of `value`
// must be 0 or between 1e-15 and 1e15.
Fraction simplest_fraction(double value);

// Some function of its inputs, of which only the name is known.
struct Opaque {
  NameId name;
  auto operator<=>(const Opaque&) const = default;
};
// The checker knows the arithmetic of these five exactly.
struct Add {
  auto operator<=>(const Add&) const = default;
};
struct Scale {
  Fraction factor;
  auto operator<=>(const Scale&) const = default;
};
struct Copy {
  auto operator<=>(const Copy&) const = default;
};
struct Concat {
  auto operator<=>(const Concat&) const = default;
};
struct Part {
  std::int64_t position;  // Among equal parts, each the size of the output.
  auto operator<=>(const Part&) const = default;
};
// Writes an input of the job.
struct Feed {
  InputId input;
  auto operator<=>(const Feed&) const = default;
};
// Reads an output of the job. It has one input and no output buffer.
struct Fetch {
  NameId name;
  auto operator<=>(const Fetch&) const = default;
};

// Makes its output of boxes cut from its inputs, which have as many axes as it has. It starts from zeros,
// adds each piece, and divides by `divisor`. So it slices, pads, assembles and reduces, and a checker can
// follow it.
struct Rearrange {
  struct Piece {
    std::uint32_t operand;
    Box from;
    Shape to;  // Where the box begins in the output.
    auto operator<=>(const Piece&) const = default;
  };
  std::vector<Piece> pieces;
  std::int64_t divisor = 1;
  auto operator<=>(const Rearrange&) const = default;
};

// Traces store the position of an alternative, so new ones go at the end.
using Function = std::variant<Opaque, Add, Scale, Copy, Concat, Part, Feed, Fetch, Operator, Rearrange>;

// A compiler's word that a kernel computes this rank's share of a node of the logical graph, or fetches it.
// The checker takes none of it on trust.
struct Claim {
  NodeId node;
  MeshSignature layouts;  // A fetch has only the result's, and none at all if one rank gets the whole.

  auto operator<=>(const Claim&) const = default;
};

// What a recorder knows of a kernel's work. A cluster then times it by that and by its buffers' sizes.
struct Workload {
  std::uint64_t flops = 0;
  bool crosses_the_bus = false;  // It copies between the host and the device.

  auto operator<=>(const Workload&) const = default;
};

struct Kernel {
  Function function;
  double cost = 0;  // In simulated time.
  // Adds its result to what the output holds. Where several acts make one value, the first starts afresh.
  bool accumulates = false;
  std::optional<Claim> claim;
  std::optional<Workload> workload;

  auto operator<=>(const Kernel&) const = default;
};

}  // namespace rehearse::detail
