#include "api/caller_lines.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace rehearse {
namespace {

constexpr std::uint32_t lines_per_file = 1U << 20U;

// A program may run far from its sources. A report then has the numbers of the lines, but not their text.
detail::SharedSource read_caller(const std::string& path) try {
  return detail::decode_text(path, detail::read_file(path, detail::Limits{}.file_bytes)).source;
} catch (const detail::InputError&) {
  return std::make_shared<const detail::Source>(path, "");
}

}  // namespace

detail::Location CallerLines::locate(std::source_location where) {
  auto file = std::ranges::find(files_, std::string_view(where.file_name()), &detail::Source::path);
  if (file == files_.end()) file = files_.insert(file, read_caller(where.file_name()));
  const std::string_view line = (*file)->line(where.line());
  const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
  return {.line = static_cast<std::uint32_t>(file - files_.begin()) * lines_per_file +
                  where.line() % lines_per_file,
          .column = static_cast<std::uint32_t>(indent + 1),
          .width = std::max(static_cast<std::uint32_t>(detail::character_count(line.substr(indent))), 1U)};
}

detail::Place CallerLines::place_of(detail::Location location) const {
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
