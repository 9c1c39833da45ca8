#include "api/caller_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace rehearse {
namespace {

constexpr std::uint32_t lines_per_file = 1U << 20U;
constexpr std::size_t most_files = 1U << 12U;

// A program may run far from its sources. A report then has the numbers of the lines, but not their text.
detail::SharedSource read_caller(const std::string& path) try {
  return detail::decode_text(path, detail::read_file(path, detail::Limits{}.file_bytes)).source;
} catch (const detail::InputError&) {
  return std::make_shared<const detail::Source>(path, "");
}

}  // namespace

detail::Location CallerLines::locate(const planning::Where& where) {
  const auto& [path, number, column] = where.location;
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        fmt::format("{}:{}: {}", detail::printable(where.location.file), where.location.line, cause));
  };
  if (number < 0 || std::cmp_greater_equal(number, lines_per_file) || column < 0)
    throw refusal("a place's line must be from 0 to 2**20 - 1, and its column at least 0");
  auto file = std::ranges::find(files_, path, &detail::Source::path);
  if (file == files_.end()) {
    if (files_.size() == most_files) throw refusal("the places of one graph can be in at most 4,096 files");
    file = files_.insert(file, read_caller(path));
  }
  const std::string_view line = (*file)->line(number);
  const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
  const std::size_t skipped = column > 0 ? static_cast<std::size_t>(column) - 1 : indent;
  return {
      .line = static_cast<std::uint32_t>(file - files_.begin()) * lines_per_file + number,
      .column = static_cast<std::uint32_t>(skipped + 1),
      .width = static_cast<std::uint32_t>(std::max(detail::character_count(line), skipped + 1) - skipped)};
}

detail::Place CallerLines::place_of(detail::Location location) const {
  if (files_.size() == 1) return {first_file(), location};  // A scenario's file may have any number of lines.
  const detail::SharedSource& file = files_[location.line / lines_per_file];
  location.line %= lines_per_file;
  return {file, location};
}

void CallerLines::restore(detail::Plan& plan) const {
  const std::size_t before_second = plan.sources.size() - 1;
  for (const detail::SharedSource& file : std::span(files_).subspan(1)) plan.sources.add(file);
  for (detail::Site& site : plan.sites) {
    const std::uint32_t file = site.location.line / lines_per_file;
    if (file == 0 || plan.sources[site.source] != first_file()) continue;
    site.source = detail::id_at<detail::SourceId>(before_second + file);
    site.location.line %= lines_per_file;
  }
}

detail::InputError CallerLines::restored(const detail::InputError& error, detail::Location fallback) const {
  const auto& [source, location, stack] = error.place();
  if (source && source != first_file()) return error;
  return {place_of(location.line == 0 ? fallback : location), error.cause()};
}

}  // namespace rehearse
