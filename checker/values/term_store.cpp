#include "checker/values/term_store.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace rehearse::detail {

void TermStore::reserve(std::size_t kernels) {
  // One that accumulates has a term for its result and another for the sum.
  atoms_.items.reserve(kernels);
  terms_.items.reserve(2 * kernels);
  segments_.reserve(2 * kernels);
  sums_.reserve(2 * kernels);
}

SymbolId TermStore::symbol(const std::string& key, const std::string& text) {
  const auto [entry, is_new] = symbols_by_key_.try_emplace(key);
  if (is_new) entry->second = symbol_texts_.add(text);
  return entry->second;
}

TermId TermStore::apply(SymbolId symbol, std::span<const TermId> arguments, std::int64_t count) {
  PoisonId lowest = none<PoisonId>;
  for (const TermId argument : arguments) lowest = std::min(lowest, poison_of(argument));
  if (lowest != none<PoisonId>) return poison(lowest, count);
  Atom& atom = atom_for(symbol, count, arguments);
  if (atom.whole == none<TermId>) atom.whole = uniform({count, atom.view});
  return atom.whole;
}

TermId TermStore::add(TermId a, TermId b) {
  ENSURE(count_of(a) == count_of(b));
  for (std::int64_t position = 0; position < count_of(a); position = draft_.back().end) {
    const Segment left = segment_at(a, position);
    const Segment right = segment_at(b, position);
    append(std::min(left.end, right.end) - position, sums_.add(left.view, right.view),
           std::min(left.poison, right.poison));
  }
  return intern_draft();
}

TermId TermStore::scale(TermId a, Fraction factor) {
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
    return atom.symbol == symbol && atom.count == count && std::ranges::equal(atom.arguments, arguments);
  };
  if (!arguments.empty()) {
    for (AtomId& use : terms_[std::ranges::max(arguments)].uses) {
      if (use == none<AtomId>) use = fresh;
      if (use == fresh || matches(use)) return use;
    }
  }
  std::uint64_t hash = mix(index(symbol), static_cast<std::uint64_t>(count));
  for (const TermId argument : arguments) hash = mix(hash, index(argument));
  return atoms_by_hash_.find_or_add(hash, fresh, matches);
}

TermStore::Atom& TermStore::atom_for(SymbolId symbol, std::int64_t count, std::span<const TermId> arguments) {
  const AtomId id = find_or_reserve(symbol, count, arguments);
  if (!atoms_.has(id)) {
    TermId* const kept = std::pmr::polymorphic_allocator<TermId>(&arguments_).allocate(arguments.size());
    std::ranges::copy(arguments, kept);
    atoms_.add({symbol, count, {kept, arguments.size()}, sums_.atom(id)});
  }
  return atoms_[id];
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
  for (const std::int64_t end = begin + count; begin < end;) {
    const Segment segment = segment_at(whole, begin);
    append(std::min(segment.end, end) - begin, segment.view, segment.poison);
    begin = segment.end;
  }
}

TermId TermStore::intern_draft() {
  std::uint64_t hash = 0;
  PoisonId lowest = none<PoisonId>;
  for (const Segment& segment : draft_) {
    hash = mix(mix(hash, static_cast<std::uint64_t>(segment.end)),
               sums_.fingerprint(segment.view) + index(segment.poison));
    lowest = std::min(lowest, segment.poison);
  }
  const auto same = [&](const Segment& a, const Segment& b) {
    return a.end == b.end && a.poison == b.poison && sums_.equal(a.view, b.view);
  };
  const TermId term = terms_by_hash_.find_or_add(hash, id_at<TermId>(terms_.size()), [&](TermId other) {
    return std::ranges::equal(segments_of(other), draft_, same);
  });
  if (!terms_.has(term)) {
    terms_.add(
        {static_cast<std::uint32_t>(segments_.size()), static_cast<std::uint32_t>(draft_.size()), lowest});
    segments_.insert(segments_.end(), draft_.begin(), draft_.end());
  }
  draft_.clear();
  return term;
}

}  // namespace rehearse::detail
