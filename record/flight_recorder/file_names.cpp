#include "record/flight_recorder/file_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <map>
#include <optional>

#include "base/error.h"

namespace rehearse::detail::dumps {
namespace {

constexpr std::string_view numerals = "0123456789";

// A pickle and the same log as JSON have the same.
std::string_view stem_of(const Dump& dump) {
  return std::string_view(dump.path).substr(0, dump.path.find_last_of(numerals) + 1);
}

std::string_view number_that_ends(std::string_view text) {
  return text.substr(text.find_last_not_of(numerals) + 1);
}

// The 2 of `rank_1 (2).json` only counts a browser's copies.
std::string_view last_number_of(const Dump& dump) {
  const std::string_view stem = stem_of(dump);
  const std::string_view last = number_that_ends(stem);
  const std::string_view before = stem.substr(0, stem.size() - last.size());
  if (!before.ends_with('(')) return last;
  const std::string_view name = before.substr(before.rfind('/') + 1);
  const std::string_view earlier = number_that_ends(name.substr(0, name.find_last_of(numerals) + 1));
  return earlier.empty() ? last : earlier;
}

std::optional<std::uint64_t> value_of(std::string_view number) {
  std::uint64_t value = 0;
  if (std::from_chars(number.data(), number.data() + number.size(), value).ec != std::errc())
    return std::nullopt;
  return value;
}

// Empty if the file's name has none.
std::string_view number_after_rank(const Dump& dump) {
  const std::string_view name = std::string_view(dump.path).substr(dump.path.rfind('/') + 1);
  const auto word = std::ranges::find_end(name, std::string_view("rank"), {},
                                          [](unsigned char c) { return std::tolower(c); });
  std::string_view rest(word.end(), name.end());
  rest.remove_prefix(std::min(rest.find_first_not_of("_-=. "), rest.size()));
  return rest.substr(0, rest.find_first_not_of(numerals));
}

using Reading = std::string_view (*)(const Dump&);

constexpr std::uint64_t no_fit = std::numeric_limits<std::uint64_t>::max();

// The highest rank under this reading, or `no_fit` unless it gives each dump a rank of its own.
std::uint64_t highest_rank(const std::vector<Dump>& dumps, Reading number_of) {
  std::map<std::uint64_t, std::string_view> stems;
  for (const Dump& dump : dumps) {
    const std::optional<std::uint64_t> rank = value_of(number_of(dump));
    if (!rank || stems.try_emplace(*rank, stem_of(dump)).first->second != stem_of(dump)) return no_fit;
  }
  return stems.empty() ? no_fit : stems.rbegin()->first;
}

}  // namespace

void assign_ranks(std::vector<Dump>& dumps, const Limit& ranks) {
  // PyTorch puts the rank last. Another reading wins only if it leaves fewer ranks without a dump.
  const Reading number_of = highest_rank(dumps, number_after_rank) < highest_rank(dumps, last_number_of)
                                ? number_after_rank
                                : last_number_of;
  for (Dump& dump : dumps) {
    const std::string_view number = number_of(dump);
    const std::uint64_t rank = value_of(number).value_or(no_fit);
    if (rank >= ranks.most) {
      throw InputError(fmt::format(
          "{}: {}", dump.path, ranks.refusal(fmt::format("its rank, which its name gives as {},", number))));
    }
    dump.rank = id_at<Rank>(rank);
  }
  // JSON has no frames, so the pickle is the one to keep.
  std::ranges::stable_sort(
      dumps, {}, [](const Dump& dump) { return std::pair(dump.rank, dump.path.ends_with(".json")); });
  const auto repeats = std::ranges::unique(dumps, [&](const Dump& a, const Dump& b) {
    if (a.rank != b.rank || stem_of(a) == stem_of(b)) return a.rank == b.rank;
    throw InputError(fmt::format("{} and {} are both dumps of rank {}; give each job a folder of its own",
                                 a.path, b.path, index(a.rank)));
  });
  dumps.erase(repeats.begin(), repeats.end());
}

}  // namespace rehearse::detail::dumps
