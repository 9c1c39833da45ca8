#include "checker/values/partial_writes.h"

#include <boost/icl/interval_map.hpp>

#include <algorithm>

namespace rehearse::detail {
namespace {

struct ShiftedValue {
  Held value;
  std::int64_t shift = 0;  // From a position in the allocation to that in the value.

  bool operator==(const ShiftedValue&) const = default;
};

using Elements = boost::icl::right_open_interval<std::int64_t>;

}  // namespace

struct PartialWrites::Intervals {
  boost::icl::interval_map<std::int64_t, ShiftedValue, boost::icl::partial_enricher, std::less,
                           boost::icl::inplace_identity, boost::icl::inter_section, Elements>
      map;
};

PartialWrites::PartialWrites() : written_(std::make_unique<Intervals>()) {}
PartialWrites::~PartialWrites() = default;

void PartialWrites::write(std::int64_t at, const Piece& piece) {
  written_->map.set({Elements(at, at + piece.count), {piece.value, piece.begin - at}});
}

void PartialWrites::read(std::int64_t at, std::int64_t count, const Held& whole,
                         std::vector<Piece>& pieces) const {
  const std::int64_t end = at + count;
  const auto take = [&](const Held& value, std::int64_t shift, std::int64_t until) {
    if (until <= at) return;
    const bool goes_on = !pieces.empty() && pieces.back().value == value &&
                         pieces.back().begin + pieces.back().count == at + shift;
    (goes_on ? pieces.back() : pieces.emplace_back(Piece{value, at + shift, 0})).count += until - at;
    at = until;
  };
  for (auto [entry, last] = written_->map.equal_range(Elements(at, end)); entry != last; ++entry) {
    take(whole, 0, entry->first.lower());
    take(entry->second.value, entry->second.shift, std::min(end, entry->first.upper()));
  }
  take(whole, 0, end);
}

Held joined(TermStore& terms, std::span<const PartialWrites::Piece> pieces) {
  if (pieces.size() == 1 && pieces[0].count == terms.count_of(pieces[0].value.term)) return pieces[0].value;
  std::vector<TermId> parts;
  parts.reserve(pieces.size());
  for (const auto& [value, begin, count] : pieces) parts.push_back(terms.slice(value.term, begin, count));
  return {terms.concat(parts)};
}

}  // namespace rehearse::detail
