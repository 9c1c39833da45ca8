#include "base/text.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <cctype>
#include <iterator>

namespace rehearse::detail {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// Includes the marks that reverse the direction of text, which can make a line read as another, and the two
// characters that XML forbids.
bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069) ||
         character == 0x061C || character == 0x200E || character == 0x200F || character == 0xFFFE ||
         character == 0xFFFF;
}

// Counts a swap of two neighbours as one edit, since that is the commonest typo.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::vector<std::size_t>> edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& best = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) best = std::min(best, edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::size_t character_length(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text[0]) < 0x80) return 1;
  constexpr std::size_t longest = 4;
  const std::string_view head = text.substr(0, longest);
  if (utf8::find_invalid(head.begin(), head.end()) == head.begin()) return 0;
  auto end = head.begin();
  utf8::unchecked::next(end);
  return static_cast<std::size_t>(end - head.begin());
}

// Not `utf8::distance`, which throws on the bytes that a file's name or a model's names may have.
std::size_t character_count(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues_character));
}

void append_character(std::string& text, char32_t character) {
  utf8::append(character, std::back_inserter(text));
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    const std::uint32_t value = length == 0 ? static_cast<unsigned char>(character[0])
                                            : utf8::unchecked::peek_next(character.begin());
    if (length != 0 && !is_control(value)) {
      result += character;
    } else {
      result += value < 0x100 ? fmt::format("\\x{:02x}", value) : fmt::format("\\u{:04x}", value);
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string ticked(std::string_view name) {
  std::size_t end = 80;
  if (name.size() <= end) return fmt::format("`{}`", name);
  while (end > 0 && continues_character(name[end])) --end;
  return fmt::format("`{}...`", name.substr(0, end));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+./:=@,").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string with_commas(std::uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(std::uint64_t number, std::string_view noun, std::string_view plural) {
  if (number != 1 && !plural.empty()) return fmt::format("{} {}", with_commas(number), plural);
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> items, std::string_view conjunction) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 < items.size() ? ", " : fmt::format(" {} ", conjunction);
    text += items[i];
  }
  return text;
}

std::string ranks_text(std::vector<Rank> ranks) {
  constexpr std::size_t most_runs = 8;
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.empty()) return "no rank";
  std::vector<std::string> runs;
  std::size_t first = 0;
  while (first < ranks.size() && runs.size() < most_runs) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && index(ranks[last + 1]) == index(ranks[last]) + 1) ++last;
    if (last - first < 2) last = first;
    runs.push_back(last == first ? std::to_string(index(ranks[first]))
                                 : fmt::format("{}-{}", index(ranks[first]), index(ranks[last])));
    first = last + 1;
  }
  if (first < ranks.size()) runs.push_back(with_commas(ranks.size() - first) + " more");
  return (ranks.size() == 1 ? "rank " : "ranks ") + listed(runs);
}

std::string suggestion(std::string_view name, std::span<const std::string_view> known) {
  constexpr std::size_t longest_name = 64;
  if (name.size() > longest_name) return {};
  std::size_t fewest = std::max<std::size_t>(name.size() / 3, 1) + 1;
  std::string_view nearest;
  for (const std::string_view candidate : known) {
    const std::size_t edits = candidate.size() > longest_name ? fewest : edit_distance(name, candidate);
    if (edits < fewest) {
      fewest = edits;
      nearest = candidate;
    }
  }
  return nearest.empty() ? std::string() : fmt::format("; did you mean `{}`?", nearest);
}

}  // namespace rehearse::detail
