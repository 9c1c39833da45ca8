#pragma once

#include <memory>
#include <vector>

#include "checker/values/term_store.h"
#include "runtime/pairing.h"

namespace rehearse::detail {

// What a slot holds, and who put it there.
struct Held {
  TermId term = none<TermId>;
  ActId writer = none<ActId>;     // None for what it held from the beginning.
  PartyId party = none<PartyId>;  // If a call wrote it.

  bool operator==(const Held&) const = default;
};

// What views have written to one allocation since it was last written as a whole. A write costs nothing for
// the parts that it does not touch.
class PartialWrites {
 public:
  // Some consecutive elements of a value.
  struct Piece {
    Held value;
    std::int64_t begin;
    std::int64_t count;
  };

  PartialWrites();
  ~PartialWrites();

  // Elements from `at` on get `piece`.
  void write(std::int64_t at, const Piece& piece);
  // Appends what so many elements from `at` on hold. Where nothing was written, that is their part of
  // `whole`.
  void read(std::int64_t at, std::int64_t count, const Held& whole, std::vector<Piece>& pieces) const;

 private:
  struct Intervals;  // Keeps Boost's headers out of this one.

  std::unique_ptr<Intervals> written_;
};

// The pieces, one after another. Only a value that is read back just as it was written has a writer.
Held joined(TermStore& terms, std::span<const PartialWrites::Piece> pieces);

}  // namespace rehearse::detail
