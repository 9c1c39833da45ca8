#include "checker/term_text.h"

#include <fmt/core.h>

namespace rehearse::detail {
namespace {

constexpr int deepest = 3;
constexpr std::size_t most_items = 4;

std::string term_text(const TermStore& terms, TermId term, int depth);

template <class Item, class Text>
std::string abridged(std::span<const Item> items, const Text& text) {
  std::string result;
  for (std::size_t i = 0; i < items.size() && i < most_items; ++i)
    result += (i == 0 ? "" : ", ") + text(items[i]);
  return items.size() > most_items ? result + ", ..." : result;
}

std::string addend_text(const TermStore& terms, const Sums::Addend& addend, std::int64_t count, int depth) {
  const TermStore::Atom& atom = terms[addend.atom];
  std::string text = (addend.size == "1" ? "" : addend.size + " * ") + terms.text_of(atom.symbol);
  if (atom.count >= 0) {
    const auto argument_text = [&](TermId argument) { return term_text(terms, argument, depth + 1); };
    text += "(" + abridged(std::span(atom.arguments), argument_text) + ")";
  }
  const bool is_whole = addend.offset == 0 && (atom.count < 0 || atom.count == count);
  return is_whole ? text : fmt::format("{}[{}:{}]", text, addend.offset, addend.offset + count);
}

std::string sum_text(const TermStore& terms, std::span<const Sums::Addend> addends, std::int64_t count,
                     int depth) {
  if (addends.empty()) return "0";
  std::string text;
  for (std::size_t i = 0; i < addends.size() && i < most_items; ++i) {
    text += addends[i].is_negative ? (i == 0 ? "-" : " - ") : (i == 0 ? "" : " + ");
    text += addend_text(terms, addends[i], count, depth);
  }
  return addends.size() > most_items ? fmt::format("{} + {} more", text, addends.size() - most_items) : text;
}

std::string term_text(const TermStore& terms, TermId term, int depth) {
  if (depth > deepest) return "...";
  const auto segments = terms.segments_of(term);
  std::int64_t begin = 0;
  const std::string parts = abridged(segments, [&](const TermStore::Segment& segment) {
    const std::int64_t count = segment.end - std::exchange(begin, segment.end);
    if (segment.blot != none<BlotId>) return std::string("?");
    return sum_text(terms, terms.sums().difference(segment.view, Sums::zero), count, depth);
  });
  return segments.size() == 1 ? parts : "concat(" + parts + ")";
}

}  // namespace

std::string text_of(const TermStore& terms, TermId term) { return term_text(terms, term, 0); }

std::string text_of(const TermStore& terms, std::span<const Sums::Addend> addends, std::int64_t count) {
  return sum_text(terms, addends, count, 0);
}

}  // namespace rehearse::detail
