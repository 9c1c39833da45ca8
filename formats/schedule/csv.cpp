#include "formats/schedule/csv.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

constexpr std::array<std::string_view, 6> spaces{" ", "\t", "\u00A0", "\u2009", "\u202F", "\u3000"};

// The position of the first separator, or the size of `text`.
std::size_t end_of_field(std::string_view text, char separator) {
  if (separator != ';') return std::min(text.find(separator), text.size());
  bool in_parentheses = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == separator && !in_parentheses) return at;
    if (text[at] == '(' || text[at] == ')') in_parentheses = text[at] == '(';
  }
  return text.size();
}

[[gnu::noinline]] TextSpan without_spaces(TextSpan span) {
  for (std::size_t size = 0; size != span.text.size();) {
    size = span.text.size();
    for (const std::string_view space : spaces) {
      if (span.text.starts_with(space)) span = span.after(space.size());
      if (span.text.ends_with(space)) span.text.remove_suffix(space.size());
    }
  }
  return span;
}

}  // namespace

TextSpan TextSpan::trimmed() const {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  return text.empty() || (is_visible(text.front()) && is_visible(text.back())) ? *this
                                                                               : without_spaces(*this);
}

CsvDialect dialect_of(const Source& source) {
  std::string_view first = source.line(1);
  if (first.starts_with('"')) first.remove_prefix(1);
  if (first.size() > 4 && (first.starts_with("sep=") || first.starts_with("SEP=")) &&
      static_cast<unsigned char>(first[4]) < 0x80 &&
      first.find_first_not_of(std::string{first[4], '"', ' '}, 4) == std::string_view::npos) {
    return {first[4], true};
  }
  // No cell holds a comma, so one comma anywhere settles it.
  for (const char separator : {',', ';', '\t'}) {
    if (end_of_field(source.text(), separator) < source.text().size()) return {separator};
  }
  return {};
}

[[gnu::flatten]] void for_each_cell(const SharedSource& source, std::uint32_t line, char separator,
                                    const std::function<void(const CsvCell&)>& visit) {
  const std::string_view whole = source->line(line);
  for (TextSpan rest{whole, line, 1, character_count(whole) == whole.size()};;) {
    std::size_t end = end_of_field(rest.text, separator);
    CsvCell cell{rest.first(end).trimmed()};
    if (cell.content.text.starts_with('"')) {
      const std::size_t open = rest.text.find('"');
      const std::size_t close = rest.text.find('"', open + 1);
      if (close == std::string_view::npos) {
        throw InputError({source, cell.content.first(1).location()}, "this quote is not closed on its line");
      }
      cell = {rest.first(close).after(open + 1).trimmed(), open > 0};
      rest = rest.after(close + 1);
      end = end_of_field(rest.text, separator);
      if (const TextSpan extra = rest.first(end).trimmed(); !extra.text.empty()) {
        throw InputError({source, extra.location()},
                         ticked(extra.text) + " follows the cell's closing quote");
      }
    }
    visit(cell);
    if (end == rest.text.size()) return;
    rest = rest.after(end + 1);
  }
}

}  // namespace rehearse::detail
