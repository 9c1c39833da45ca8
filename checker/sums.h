#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/kernel.h"

namespace rehearse::detail {

// Something of which nothing is known but that it equals itself: an input, or an opaque kernel's result.
enum class AtomId : std::uint32_t {};
enum class SumId : std::uint32_t {};

// The elements of a sum from `offset` on.
struct View {
  SumId sum;
  std::int64_t offset = 0;

  View advanced(std::int64_t elements) const { return {sum, offset + elements}; }
  bool operator==(const View&) const = default;
};

// Linear combinations of shifted atoms, each an endless row of elements, with exact rational factors.
//
// A sum is kept as it was written, so adding costs the same however many addends there are. Each has a
// fingerprint that is linear in its atoms. Different fingerprints prove two sums different; equal ones prove
// nothing, and the difference is then worked out exactly.
class Sums {
 public:
  static constexpr View zero{SumId{0}, 0};

  struct Addend {
    AtomId atom;
    std::int64_t offset;
    bool is_negative;
    std::string size;  // Of its factor: "1", "3/4".
  };

  Sums();

  View atom(AtomId atom);
  View add(View a, View b);
  View scale(View a, Fraction factor);

  std::uint64_t fingerprint(View view) const;
  bool equal(View a, View b) const;
  // What is left of a - b, by ascending atom.
  std::vector<Addend> difference(View a, View b) const;
  // None unless the view is of one atom alone.
  AtomId atom_of(View view) const { return nodes_[view.sum].atom; }

 private:
  // An atom, or `factor` times `left` plus `right`. Both have lower ids than the node.
  struct Node {
    std::uint64_t fingerprint = 0;
    AtomId atom = none<AtomId>;
    SumId left = zero.sum;
    Fraction factor{1, 1};
    View right = zero;

    bool operator==(const Node&) const = default;
  };

  Table<SumId, Node> nodes_;
};

}  // namespace rehearse::detail
