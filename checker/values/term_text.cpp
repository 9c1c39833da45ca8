#include "checker/values/term_text.h"

#include <fmt/core.h>

#include <array>

namespace rehearse::detail {
namespace {

// Writes formulas down to a depth of calls, with so many items of each sum or list.
struct Writer {
  const TermStore& terms;
  int depth;
  std::size_t most_items;

  template <class Item, class Text>
  std::string list(std::span<const Item> items, const Text& text) const {
    std::string result;
    for (std::size_t i = 0; i < items.size() && i < most_items; ++i)
      result += (i == 0 ? "" : ", ") + text(items[i]);
    return items.size() > most_items ? result + ", ..." : result;
  }

  std::string addend(const Sums::Addend& addend, std::int64_t count) const {
    const TermStore::Atom& atom = terms[addend.atom];
    std::string text = (addend.size == "1" ? "" : addend.size + " * ") + terms.text_of(atom.symbol);
    if (atom.count >= 0) {
      const auto argument = [&](TermId id) { return Writer{terms, depth - 1, most_items}.term(id); };
      text += depth == 0 && atom.argument_count > 0 ? "(...)"
                                                    : "(" + list(terms.arguments_of(atom), argument) + ")";
    }
    const bool is_whole = addend.offset == 0 && (atom.count < 0 || atom.count == count);
    return is_whole ? text : fmt::format("{}[{}:{}]", text, addend.offset, addend.offset + count);
  }

  std::string sum(std::span<const Sums::Addend> addends, std::int64_t count) const {
    if (addends.empty()) return "0";
    std::string text;
    for (std::size_t i = 0; i < addends.size() && i < most_items; ++i) {
      text += addends[i].is_negative ? (i == 0 ? "-" : " - ") : (i == 0 ? "" : " + ");
      text += addend(addends[i], count);
    }
    return addends.size() > most_items ? fmt::format("{} + {} more", text, addends.size() - most_items)
                                       : text;
  }

  std::string term(TermId id) const {
    const auto segments = terms.segments_of(id);
    std::int64_t begin = 0;
    const std::string parts = list(segments, [&](const TermStore::Segment& segment) {
      const std::int64_t count = segment.end - std::exchange(begin, segment.end);
      return segment.poison != none<PoisonId> ? "?"
                                              : sum(terms.sums().difference(segment.view, Sums::zero), count);
    });
    return segments.size() == 1 ? parts : "concat(" + parts + ")";
  }
};

// With as much detail as fits on a line.
template <class Write>
std::string fitted(const TermStore& terms, const Write& write) {
  constexpr std::size_t longest = 70;
  std::string text;
  for (const Writer& writer :
       std::array<Writer, 5>{{{terms, 3, 4}, {terms, 2, 4}, {terms, 1, 4}, {terms, 0, 4}, {terms, 0, 1}}}) {
    text = write(writer);
    if (text.size() <= longest) break;
  }
  return text;
}

}  // namespace

std::string text_of(const TermStore& terms, TermId term) {
  return fitted(terms, [&](const Writer& writer) { return writer.term(term); });
}

std::string text_of(const TermStore& terms, std::span<const Sums::Addend> addends, std::int64_t count) {
  return fitted(terms, [&](const Writer& writer) { return writer.sum(addends, count); });
}

}  // namespace rehearse::detail
