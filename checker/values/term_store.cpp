#include "checker/values/term_store.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/hash.h"

namespace rehearse::detail {

void TermStore::reserve(std::size_t kernels) {
  // One that accumulates has a term for its result and another for the sum.
  atoms_.items.reserve(kernels);
  terms_.items.reserve(2 * kernels);
  segments_.reserve(2 * kernels);
  sums_.reserve(kernels);
}

SymbolId TermStore::symbol(const std::string& key, const std::string& text) {
  const auto [entry, is_new] = symbols_by_key_.try_emplace(key);
  if (is_new) entry->second = symbol_texts_.add(text);
  return entry->second;
}

[[gnu::flatten, gnu::noinline]] TermId TermStore::apply(SymbolId symbol, std::span<const TermId> arguments,
                                                        std::int64_t count) {
  if (has_poison_) {
    PoisonId lowest = none<PoisonId>;
    for (const TermId argument : arguments) lowest = std::min(lowest, poison_of(argument));
    if (lowest != none<PoisonId>) return poison(lowest, count);
  }
  const AtomId atom = atom_for(symbol, count, arguments);
  TermId& whole = atoms_[atom].whole;
  if (whole != none<TermId>) return whole;
  if (count == 0) return whole = zeros(0);
  append(count, Sums::atom(atom), none<PoisonId>);
  whole = store_draft();  // No term has the atom yet.
  terms_[whole].atom = atom;
  return whole;
}

[[gnu::flatten, gnu::noinline]] TermId TermStore::add(TermId a, TermId b) {
  if (terms_[b].added_to == a) return terms_[b].sum;
  ENSURE(count_of(a) == count_of(b));
  const bool is_new = is_sum_new(a, b);
  draw_on(a);
  if (!is_new) draw_on(b);
  for (std::int64_t position = 0; position < count_of(a); position = draft_.back().end) {
    const Segment left = segment_at(a, position);
    const Segment right = segment_at(b, position);
    append(std::min(left.end, right.end) - position, sums_.add(left.view, right.view),
           std::min(left.poison, right.poison));
  }
  const TermId sum = is_new ? store_draft() : intern_draft();
  terms_[b].added_to = a;
  return terms_[b].sum = sum;
}

// True when a kernel adds a result of its own to something. No term but `b` has that atom yet, the sum has it
// too, and it is not `b` unless `a` is 0.
bool TermStore::is_sum_new(TermId a, TermId b) const {
  return index(b) + 1 == terms_.size() && index(b) >= terms_indexed_ && atom_of(b) != none<AtomId> &&
         poison_of(a) == none<PoisonId> && sums_.fingerprint(segments_of(a)[0].view) != 0;
}

TermId TermStore::scale(TermId a, Fraction factor) {
  draw_on(a);
  std::int64_t position = 0;
  for (const Segment& segment : segments_of(a)) {
    append(segment.end - std::exchange(position, segment.end), sums_.scale(segment.view, factor),
           segment.poison);
  }
  return intern_draft();
}

TermId TermStore::concat(std::span<const TermId> parts) {
  for (const TermId part : parts) append_slice(part, 0, count_of(part));
  return intern_draft();
}

TermId TermStore::slice(TermId whole, std::int64_t begin, std::int64_t count) {
  ENSURE(begin + count <= count_of(whole));
  append_slice(whole, begin, count);
  return intern_draft();
}

std::span<const TermStore::Segment> TermStore::segments_of(TermId term) const {
  return std::span(segments_).subspan(terms_[term].first, terms_[term].size);
}

std::span<const TermId> TermStore::arguments_of(const Atom& atom) const {
  const bool is_short = atom.argument_count <= atom.short_list.size();
  return {is_short ? atom.short_list.data() : &long_lists_[atom.long_list], atom.argument_count};
}

TermStore::Segment TermStore::segment_at(TermId term, std::int64_t position) const {
  const auto segments = segments_of(term);
  const auto found = std::ranges::upper_bound(segments, position, {}, &Segment::end);
  const std::int64_t begin = found == segments.begin() ? 0 : std::prev(found)->end;
  return {found->end, found->view.advanced(position - begin), found->poison};
}

// For an atom that is new, this is the next id.
AtomId TermStore::find_or_reserve(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments) {
  const auto fresh = id_at<AtomId>(atoms_.size());
  const auto matches = [&](AtomId other) {
    const Atom& atom = atoms_[other];
    return atom.symbol == symbol && atom.count == count && std::ranges::equal(arguments_of(atom), arguments);
  };
  if (!arguments.empty()) {
    std::array<AtomId, 2>& uses = terms_[std::ranges::max(arguments)].uses;
    if (uses[1] != none<AtomId>) __builtin_prefetch(&atoms_[uses[1]]);
    for (AtomId& use : uses) {
      if (use == none<AtomId>) use = fresh;
      if (use == fresh || matches(use)) return use;
    }
  }
  std::uint64_t hash = mix(index(symbol), static_cast<std::uint64_t>(count));
  for (const TermId argument : arguments) hash = mix(hash, index(argument));
  return atoms_by_hash_.find_or_add(hash, fresh, matches);
}

AtomId TermStore::atom_for(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments) {
  const AtomId id = find_or_reserve(symbol, count, arguments);
  if (atoms_.has(id)) return id;
  Atom atom{.count = count, .symbol = symbol, .argument_count = static_cast<std::uint32_t>(arguments.size())};
  if (arguments.size() <= atom.short_list.size()) {
    std::ranges::copy(arguments, atom.short_list.begin());
  } else {
    ENSURE(long_lists_.size() <= std::numeric_limits<std::uint32_t>::max());
    atom.long_list = static_cast<std::uint32_t>(long_lists_.size());
    long_lists_.insert(long_lists_.end(), arguments.begin(), arguments.end());
  }
  return atoms_.add(atom);
}

TermId TermStore::uniform(const Segment& segment) {
  append(segment.end, segment.view, segment.poison);
  return intern_draft();
}

// Joins a segment to the one before wherever it just continues it, so equal terms have equal segments.
void TermStore::append(std::int64_t count, SumView view, PoisonId poison) {
  if (count == 0) return;
  if (poison != none<PoisonId>) view = Sums::zero;
  const std::int64_t begin = draft_.empty() ? 0 : draft_.back().end;
  if (!draft_.empty() && draft_.back().poison == poison) {
    const std::int64_t length = begin - (draft_.size() == 1 ? 0 : draft_[draft_.size() - 2].end);
    if (sums_.equal(draft_.back().view.advanced(length), view)) {
      draft_.back().end += count;
      return;
    }
  }
  if (segments_.size() + draft_.size() >= limit_.most) {
    throw InputError(limit_.refusal("the number of different pieces that buffers hold"));
  }
  draft_.push_back({begin + count, view, poison});
}

void TermStore::append_slice(TermId whole, std::int64_t begin, std::int64_t count) {
  draw_on(whole);
  for (const std::int64_t end = begin + count; begin < end;) {
    const Segment segment = segment_at(whole, begin);
    append(std::min(segment.end, end) - begin, segment.view, segment.poison);
    begin = segment.end;
  }
}

std::uint64_t TermStore::hash_of(std::span<const Segment> segments) const {
  std::uint64_t hash = 0;
  for (const Segment& segment : segments) {
    hash = mix(mix(hash, static_cast<std::uint64_t>(segment.end)),
               sums_.fingerprint(segment.view) + index(segment.poison));
  }
  return hash;
}

void TermStore::enter_in_index(TermId term) {
  terms_by_hash_.find_or_add(hash_of(segments_of(term)), term, [&](TermId other) { return other == term; });
}

// Most results of functions go only into other functions. No draft can equal those, so the index spares them.
void TermStore::draw_on(TermId term) {
  if (atom_of(term) != none<AtomId>) enter_in_index(term);
}

[[gnu::noinline]] TermId TermStore::intern_draft() {
  for (; terms_indexed_ < terms_.size(); ++terms_indexed_) {
    const auto late = id_at<TermId>(terms_indexed_);
    if (atom_of(late) == none<AtomId> || terms_[late].added_to != none<TermId>) enter_in_index(late);
  }
  const auto same = [&](const Segment& a, const Segment& b) {
    return a.end == b.end && a.poison == b.poison && sums_.equal(a.view, b.view);
  };
  const TermId term = terms_by_hash_.find_or_add(
      hash_of(draft_), id_at<TermId>(terms_.size()),
      [&](TermId other) { return std::ranges::equal(segments_of(other), draft_, same); });
  if (terms_.has(term)) {
    draft_.clear();
    return term;
  }
  ++terms_indexed_;
  return store_draft();
}

TermId TermStore::store_draft() {
  Term term{draft_.empty() ? 0 : draft_.back().end, static_cast<std::uint32_t>(segments_.size()),
            static_cast<std::uint32_t>(draft_.size()), none<PoisonId>};
  for (const Segment& segment : draft_) {
    term.poison = std::min(term.poison, segment.poison);
    segments_.push_back(segment);
  }
  has_poison_ = has_poison_ || term.poison != none<PoisonId>;
  draft_.clear();
  return terms_.add(term);
}

}  // namespace rehearse::detail
