#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"

namespace rehearse::detail {

// The length in bytes of the UTF-8 character that `text` starts with, or 0 if it is not valid.
std::size_t character_length(std::string_view text);
std::size_t character_count(std::string_view text);
void append_character(std::string& text, char32_t character);

// Escapes control characters and invalid bytes, so that a user's text cannot drive a terminal.
std::string printable(std::string_view text);
// A user's name in backticks, cut short if it is very long.
std::string ticked(std::string_view name);
// One word for a POSIX shell.
std::string shell_word(std::string_view text);

std::string with_commas(std::uint64_t number);
// "1 rank", "2 ranks". `plural` is for the nouns that do not just take an s.
std::string counted(std::uint64_t number, std::string_view noun, std::string_view plural = {});
// "a", "a and b", "a, b and c"
std::string listed(std::span<const std::string> items, std::string_view conjunction = "and");
// "rank 3", "ranks 0 and 1", "ranks 0-7 and 9"
std::string ranks_text(std::vector<Rank> ranks);

// "; did you mean `x`?" for the known name nearest to a misspelt one, or nothing if none is near.
std::string suggestion(std::string_view name, std::span<const std::string_view> known);

}  // namespace rehearse::detail
