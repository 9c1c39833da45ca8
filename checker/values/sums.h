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
struct SumView {
  SumId sum;
  std::int64_t offset = 0;

  SumView advanced(std::int64_t elements) const { return {sum, offset + elements}; }
  bool operator==(const SumView&) const = default;
};

// Linear combinations of shifted atoms, each an endless row of elements, with exact rational factors.
//
// A sum is kept as it was written, so adding costs the same however many addends there are. Each has a
// fingerprint that is linear in its atoms. Different fingerprints prove two sums different; equal ones prove
// nothing, and the difference is then worked out exactly.
class Sums {
 public:
  static constexpr SumView zero{SumId{0}, 0};

  struct Addend {
    AtomId atom;
    std::int64_t offset;
    bool is_negative;
    std::string size;  // Of its factor: "1", "3/4", or "0.449149" where the fraction is long.
  };

  void reserve(std::size_t sums) { nodes_.reserve(sums); }

  static SumView atom(AtomId atom);
  SumView add(SumView a, SumView b);
  SumView scale(SumView a, Fraction factor);

  std::uint64_t fingerprint(SumView view) const;
  bool equal(SumView a, SumView b) const;
  // What is left of a - b, by ascending atom. It is for explaining, and takes time in proportion to the sums,
  // where exact factors could grow as long as those.
  std::vector<Addend> difference(SumView a, SumView b) const;

 private:
  // Zero has the id 0, and the atoms follow it. Neither takes any room. Other sums count from here.
  static constexpr std::uint32_t first_stored = 1U << 31U;

  // An atom, or `factor` times `left` plus `right`. Both have lower ids than the node.
  struct Node {
    std::uint64_t fingerprint = 0;
    AtomId atom = none<AtomId>;
    SumId left = zero.sum;
    Fraction factor{1, 1};
    SumView right = zero;

    bool operator==(const Node&) const = default;
  };

  Node node_of(SumId sum) const;
  SumId store(const Node& node);
  // Calls `visit(AtomId, offset, Number)` for what is left of a - b, from the newest atom on.
  template <class Number, class Visit>
  void subtract(SumView a, SumView b, const Visit& visit) const;

  std::vector<Node> nodes_;
};

}  // namespace rehearse::detail
