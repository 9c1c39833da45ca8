#include "formats/trace/archive.h"

#include <algorithm>

namespace rehearse::detail {

std::uint64_t Archive::number(std::uint64_t value, std::uint64_t most) {
  if (!is_reading()) {
    std::uint64_t rest = value;
    for (; rest >= 0x80; rest >>= 7U) written_ += static_cast<char>(rest | 0x80U);
    written_ += static_cast<char>(rest);
    return value;
  }
  std::uint64_t result = 0;
  for (unsigned shift = 0; shift < 64 && !unread_->empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(unread_->front());
    unread_->remove_prefix(1);
    result |= std::uint64_t{byte & 0x7FU} << shift;
    if (result > most) break;
    if (byte < 0x80) return result;
  }
  refuse();
}

std::string_view Archive::bytes(std::string_view value) {
  const std::size_t size = length(value.size());
  if (!is_reading()) {
    written_ += value;
    return value;
  }
  if (size > unread_->size()) refuse();
  const std::string_view stored = unread_->substr(0, size);
  unread_->remove_prefix(size);
  return stored;
}

SharedSource Archive::source(const SharedSource& value) {
  const auto known = static_cast<std::size_t>(std::ranges::find(sources_, value) - sources_.begin());
  const std::size_t position = number(known, sources_.size());
  if (position < sources_.size()) return sources_[position];
  const std::string_view path = bytes(is_reading() ? std::string_view() : value->path());
  const std::string_view text = bytes(is_reading() ? std::string_view() : value->text());
  return sources_.emplace_back(
      is_reading() ? std::make_shared<const Source>(std::string(path), std::string(text)) : value);
}

void Archive::refuse() { throw InputError("its contents are malformed"); }

}  // namespace rehearse::detail
