#include "base/source.h"

#include <algorithm>

#include "base/text.h"

namespace rehearse::detail {

Source::Source(std::string path, std::string text) : path_(std::move(path)), text_(std::move(text)) {
  line_starts_.push_back(0);
  for (std::size_t end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
    line_starts_.push_back(end + 1);
  }
}

std::string_view Source::line(std::uint32_t number) const {
  if (number == 0 || number > line_count()) return {};
  const std::size_t start = line_starts_[number - 1];
  const std::size_t end = number < line_count() ? line_starts_[number] - 1 : text_.size();
  return std::string_view(text_).substr(start, end - start);
}

Location Source::location_of(std::size_t byte_offset) const {
  const auto next_line = std::ranges::upper_bound(line_starts_, byte_offset);
  const std::size_t start = *(next_line - 1);
  const std::size_t before = character_count(std::string_view(text_).substr(start, byte_offset - start));
  return {.line = static_cast<std::uint32_t>(next_line - line_starts_.begin()),
          .column = static_cast<std::uint32_t>(before + 1)};
}

}  // namespace rehearse::detail
