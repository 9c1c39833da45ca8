#pragma once

#include <string>
#include <string_view>

#include "base/limits.h"
#include "base/source.h"

namespace rehearse::detail {

// Both throw `InputError`, naming the file and the system's reason.
std::string read_file(const std::string& path, const Limit& limit);
// The file appears whole or not at all.
void write_file(const std::string& path, std::string_view bytes);

enum class Encoding : std::uint8_t { utf8, utf8_with_mark, utf16 };

struct DecodedText {
  SharedSource source;
  Encoding encoding;
};

// Reads text as editors and spreadsheets save it: UTF-8 or marked UTF-16, with any line ends.
DecodedText decode_text(const std::string& path, std::string_view bytes);

}  // namespace rehearse::detail
