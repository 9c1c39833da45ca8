#pragma once

#include <string>
#include <string_view>

#include "base/file_kind.h"
#include "base/limits.h"
#include "base/source.h"

namespace rehearse::detail {

// These throw `InputError`, naming the file and the reason.
std::string read_file(const std::string& path, const Limit& limit);
// For a file that is kept only to save time, and that this command may therefore replace.
std::string read_cached_file(const std::string& path, const Limit& limit);
// For a reader that opens a file by itself, so that no output replaces that file.
void note_input(const std::string& path);

// The one way to write a file. It appears whole or not at all, and keeps the mode of the file that it
// replaces. That must be of the same kind, and no input of the command (`base/file_ledger.h`).
void write_file(const std::string& path, std::string_view bytes, FileKind kind);
// Refuses now what `write_file` would refuse after the work is done.
void require_replaceable(const std::string& path, FileKind kind);

enum class Encoding : std::uint8_t { utf8, utf8_with_mark, utf16 };

struct DecodedText {
  SharedSource source;
  Encoding encoding;
};

// Reads text as editors and spreadsheets save it: UTF-8 or marked UTF-16, with any line ends.
DecodedText decode_text(const std::string& path, std::string_view bytes);

}  // namespace rehearse::detail
