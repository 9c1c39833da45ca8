#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/source.h"
#include "base/text.h"

namespace rehearse::detail {

// A stretch of one line of a file.
struct TextSpan {
  std::string_view text;
  std::uint32_t line = 0;
  std::uint32_t column = 1;
  bool is_known_ascii = false;  // Its characters then need no counting.

  std::uint32_t width() const {
    return static_cast<std::uint32_t>(is_known_ascii ? text.size() : character_count(text));
  }
  Location location() const { return {line, column, std::max(width(), 1U)}; }
  TextSpan first(std::size_t bytes) const { return {text.substr(0, bytes), line, column, is_known_ascii}; }
  TextSpan after(std::size_t bytes) const {
    return {text.substr(bytes), line, column + first(bytes).width(), is_known_ascii};
  }
  // Without the white space at its ends, including the no-break spaces that come with pasted text.
  TextSpan trimmed() const;
};

struct CsvCell {
  TextSpan content;  // Without its quotes and the white space around it.
  bool has_space_before_quote = false;
};

struct CsvDialect {
  char separator = ',';
  bool is_declared = false;  // By a first line such as `sep=;`, which is not a row.
};

CsvDialect dialect_of(const Source& source);

// Visits the cells of one line. A semicolon in parentheses separates nothing. Throws `InputError` at a quote
// that does not enclose a whole cell.
void for_each_cell(const SharedSource& source, std::uint32_t line, char separator,
                   const std::function<void(const CsvCell&)>& visit);

}  // namespace rehearse::detail
