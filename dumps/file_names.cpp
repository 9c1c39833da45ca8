#include "dumps/file_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "base/error.h"

namespace rehearse::detail::dumps {
namespace {

constexpr std::string_view numerals = "0123456789";

// A pickle and the same log as JSON have the same.
std::string_view stem_of(const Dump& dump) {
  return std::string_view(dump.path).substr(0, dump.path.find_last_of(numerals) + 1);
}

std::string_view last_number_of(const Dump& dump) {
  const std::string_view stem = stem_of(dump);
  return stem.substr(stem.find_last_not_of(numerals) + 1);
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

// If two share such a number, it is a part of the job's name or a rank within a node.
bool all_name_their_ranks(const std::vector<Dump>& dumps) {
  std::map<std::string_view, std::string_view> stems;
  return std::ranges::all_of(dumps, [&](const Dump& dump) {
    const std::string_view number = number_after_rank(dump);
    return !number.empty() && stems.try_emplace(number, stem_of(dump)).first->second == stem_of(dump);
  });
}

}  // namespace

void assign_ranks(std::vector<Dump>& dumps, const Limit& ranks) {
  const auto number_of = all_name_their_ranks(dumps) ? number_after_rank : last_number_of;
  for (Dump& dump : dumps) {
    const std::string_view number = number_of(dump);
    std::uint64_t rank = 0;
    if (std::from_chars(number.data(), number.data() + number.size(), rank).ec != std::errc() ||
        rank >= ranks.most) {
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
