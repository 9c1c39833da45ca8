#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash_index.h"
#include "base/limits.h"
#include "checker/values/sums.h"

namespace rehearse::detail {

// A function's or an input's name.
enum class SymbolId : std::uint32_t {};
enum class TermId : std::uint32_t {};
// Marks elements that have no defined value. The caller numbers them.
enum class PoisonId : std::uint32_t {};

// What buffers hold, without their numbers. Two terms have the same id exactly when they are equal for all
// inputs and all opaque functions, so a reordered sum is the same term. No cost depends on a buffer's size.
class TermStore {
 public:
  // A run of elements that follow one rule. It ends where the next begins.
  struct Segment {
    std::int64_t end;
    SumView view = Sums::zero;
    PoisonId poison = none<PoisonId>;
  };
  struct Atom {
    SymbolId symbol;
    std::int64_t count;  // Of a function's result. An input is endless and has -1.
    std::span<const TermId> arguments;
    SumView view;
    TermId whole = none<TermId>;  // Of a function's result.
  };

  explicit TermStore(const Limit& segment_limit) : limit_(segment_limit) {}

  // Makes room for the results of so many kernels. Room that stays unused costs nothing.
  void reserve(std::size_t kernels);

  // Symbols with the same `key` are one. Reports show `text`.
  SymbolId symbol(const std::string& key, const std::string& text);

  TermId zeros(std::int64_t count) { return uniform({count}); }
  TermId poison(PoisonId poison, std::int64_t count) { return uniform({count, Sums::zero, poison}); }
  TermId input(SymbolId symbol, std::int64_t count) {
    return uniform({count, atom_for(symbol, -1, {}).view});
  }
  // Whatever is computed from a poison is that poison, even where the arithmetic would cancel it: it may be a
  // NaN.
  TermId apply(SymbolId symbol, std::span<const TermId> arguments, std::int64_t count);
  TermId add(TermId a, TermId b);
  TermId scale(TermId a, Fraction factor);
  TermId concat(std::span<const TermId> parts);
  TermId slice(TermId whole, std::int64_t begin, std::int64_t count);

  std::span<const Segment> segments_of(TermId term) const;
  std::int64_t count_of(TermId term) const {
    return terms_[term].size == 0 ? 0 : segments_of(term).back().end;
  }
  // The lowest of its poisons, or none.
  PoisonId poison_of(TermId term) const { return terms_[term].poison; }
  // The rule of one element, as a segment that begins there.
  Segment segment_at(TermId term, std::int64_t position) const;
  const Atom& operator[](AtomId atom) const { return atoms_[atom]; }
  const std::string& text_of(SymbolId symbol) const { return symbol_texts_[symbol]; }
  const Sums& sums() const { return sums_; }

 private:
  struct Term {
    std::uint32_t first;
    std::uint32_t size;
    PoisonId poison;
    // The first atoms of which it is the newest argument. Most terms have no more, and looking here reads
    // memory that is still in the cache, where the index would not.
    std::array<AtomId, 2> uses{none<AtomId>, none<AtomId>};
  };

  AtomId find_or_reserve(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments);
  Atom& atom_for(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments);
  TermId uniform(const Segment& segment);
  void append(std::int64_t count, SumView view, PoisonId poison);
  void append_slice(TermId whole, std::int64_t begin, std::int64_t count);
  TermId intern_draft();

  Limit limit_;
  Sums sums_;
  Table<SymbolId, std::string> symbol_texts_;
  Table<AtomId, Atom> atoms_;
  Table<TermId, Term> terms_;
  std::vector<Segment> segments_;
  std::vector<Segment> draft_;  // The term that is being built.
  std::unordered_map<std::string, SymbolId> symbols_by_key_;
  std::pmr::monotonic_buffer_resource arguments_;
  HashIndex<AtomId> atoms_by_hash_;
  HashIndex<TermId> terms_by_hash_;
};

}  // namespace rehearse::detail
