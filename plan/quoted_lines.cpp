#include "plan/quoted_lines.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {

QuotedLines::Line QuotedLines::add(PlanBuilder& plan, std::string_view path, std::uint32_t number,
                                   std::string_view text) {
  ENSURE(number <= most_lines);
  auto file = files_.find(path);
  if (file == files_.end()) {
    bytes_ += sizeof(File) + sizeof(Source) + 2 * path.size();
    file =
        files_.emplace(path, File{plan.source(std::make_shared<const Source>(std::string(path), ""))}).first;
  }
  if (number == 0) return {file->second.source, 0};
  std::map<std::uint32_t, std::string>& lines = file->second.lines;
  const std::uint32_t last = lines.empty() ? 0 : lines.rbegin()->first;
  if (std::string& kept = lines[number]; kept.empty()) {
    bytes_ += text.size() + (1 + sizeof(std::size_t)) * (std::max(number, last) - last + 1);
    kept = text;
  }
  return {file->second.source, number};
}

SiteId QuotedLines::site(PlanBuilder& plan, Line line, NameId variable, StackId stack, NameId label) {
  const auto [entry, is_new] = sites_.try_emplace({line.source, line.number, variable, stack, label});
  if (is_new)
    entry->second = plan.site(
        {.source = line.source, .location = {line.number, 1}, .label = label, .variable = variable});
  return entry->second;
}

void QuotedLines::finish(Plan& plan) const {
  for (const auto& [path, file] : files_) {
    std::string text;
    std::uint32_t reached = 1;
    for (const auto& [line, content] : file.lines)
      text.append(line - std::exchange(reached, line), '\n').append(content);
    plan.sources[file.source] = std::make_shared<const Source>(path, std::move(text));
  }
  for (const auto& entry : sites_) {
    Site& site = plan.sites[entry.second];
    const std::string_view text = plan.sources[site.source]->line(site.location.line);
    const std::size_t indent = std::min(text.find_first_not_of(" \t"), text.size());
    site.location.column = static_cast<std::uint32_t>(indent + 1);
    site.location.width =
        static_cast<std::uint32_t>(std::max<std::size_t>(character_count(text.substr(indent)), 1));
  }
}

}  // namespace rehearse::detail
