#pragma once

#include <array>
#include <cstdint>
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
    std::int64_t count;  // Of a function's result. An input is endless and has -1.
    SymbolId symbol;
    TermId whole = none<TermId>;  // Of a function's result.
    std::uint32_t argument_count = 0;
    // For `arguments_of`: a short list lies here, so that a match reads no further memory.
    std::array<TermId, 4> short_list{};
    std::uint32_t long_list = 0;
  };

  explicit TermStore(const Limit& segment_limit) : limit_(segment_limit) {}

  // Makes room for the results of so many kernels. Room that stays unused costs nothing.
  void reserve(std::size_t kernels);

  // Symbols with the same `key` are one. Reports show `text`.
  SymbolId symbol(const std::string& key, const std::string& text);

  TermId zeros(std::int64_t count) { return uniform({count}); }
  TermId poison(PoisonId poison, std::int64_t count) { return uniform({count, Sums::zero, poison}); }
  TermId input(SymbolId symbol, std::int64_t count) {
    return uniform({count, Sums::atom(atom_for(symbol, -1, {}))});
  }
  // Whatever is computed from a poison is that poison, even where the arithmetic would cancel it: it may be a
  // NaN.
  TermId apply(SymbolId symbol, std::span<const TermId> arguments, std::int64_t count);
  TermId add(TermId a, TermId b);
  TermId scale(TermId a, Fraction factor);
  TermId concat(std::span<const TermId> parts);
  TermId slice(TermId whole, std::int64_t begin, std::int64_t count);

  std::span<const Segment> segments_of(TermId term) const;
  std::int64_t count_of(TermId term) const { return terms_[term].count; }
  // None unless the term is all of a function's result.
  AtomId atom_of(TermId term) const { return terms_[term].atom; }
  // The lowest of its poisons, or none.
  PoisonId poison_of(TermId term) const { return terms_[term].poison; }
  // The rule of one element, as a segment that begins there.
  Segment segment_at(TermId term, std::int64_t position) const;
  const Atom& operator[](AtomId atom) const { return atoms_[atom]; }
  std::span<const TermId> arguments_of(const Atom& atom) const;
  const std::string& text_of(SymbolId symbol) const { return symbol_texts_[symbol]; }
  const Sums& sums() const { return sums_; }

 private:
  struct Term {
    std::int64_t count;
    std::uint32_t first;
    std::uint32_t size;
    PoisonId poison;
    AtomId atom = none<AtomId>;
    // The first atoms of which it is the newest argument. Most terms have no more, and looking here reads
    // memory that is still in the cache, where the index would not.
    std::array<AtomId, 2> uses{none<AtomId>, none<AtomId>};
    // Likewise the last term to which it was added, and their sum.
    TermId added_to = none<TermId>;
    TermId sum = none<TermId>;
  };

  AtomId find_or_reserve(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments);
  AtomId atom_for(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments);
  bool is_sum_new(TermId a, TermId b) const;
  TermId uniform(const Segment& segment);
  void append(std::int64_t count, SumView view, PoisonId poison);
  void append_slice(TermId whole, std::int64_t begin, std::int64_t count);
  std::uint64_t hash_of(std::span<const Segment> segments) const;
  void enter_in_index(TermId term);
  // Must be called for each term from which a draft takes segments, unless `is_sum_new`.
  void draw_on(TermId term);
  TermId intern_draft();
  // For a draft that is known to equal no term.
  TermId store_draft();

  Limit limit_;
  Sums sums_;
  Table<SymbolId, std::string> symbol_texts_;
  Table<AtomId, Atom> atoms_;
  Table<TermId, Term> terms_;
  std::vector<Segment> segments_;
  std::vector<Segment> draft_;  // The term that is being built.
  std::unordered_map<std::string, SymbolId> symbols_by_key_;
  std::vector<TermId> long_lists_;
  HashIndex<AtomId> atoms_by_hash_;
  HashIndex<TermId> terms_by_hash_;
  // Terms that are known to be new are entered in the index only before the next search.
  std::size_t terms_indexed_ = 0;
  bool has_poison_ = false;
};

}  // namespace rehearse::detail
