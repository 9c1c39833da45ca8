#include "formats/scenario/program/origins.h"

#include <algorithm>

#include "base/text.h"

namespace rehearse::detail::program {

void Origins::move_to(const script::Call& call, PlanBuilder& plan) {
  constexpr std::int64_t most_lines = 1'000'000;
  const std::string_view path = call.text(0);
  const std::string_view text = call.has(2) ? call.text(2) : "";
  if (call.integer(1) < 1 || call.integer(1) > most_lines) call.refuse(1, "from 1 to 1,000,000");
  if (text.find_first_of("\r\n") != std::string_view::npos) call.refuse(2, "a single line");
  const auto line = static_cast<std::uint32_t>(call.integer(1));
  call.heap.budget.spend_reading(path.size() + text.size());
  auto file = files_.find(path);
  if (file == files_.end()) {
    call.heap.budget.spend_keeping(sizeof(File) + sizeof(Source) + 2 * path.size());
    file =
        files_.emplace(path, File{plan.source(std::make_shared<const Source>(std::string(path), ""))}).first;
  }
  std::map<std::uint32_t, std::string>& lines = file->second.lines;
  const std::uint32_t last = lines.empty() ? 0 : lines.rbegin()->first;
  if (std::string& kept = lines[line]; kept.empty()) {
    call.heap.budget.spend_keeping(text.size() +
                                   (1 + sizeof(std::size_t)) * (std::max(line, last) - last + 1));
    kept = text;
  }
  current_ = {file->second.source, line};
}

SiteId Origins::site(PlanBuilder& plan, NameId variable) {
  const auto [source, line] = current_.value();
  const auto [entry, is_new] = sites_.try_emplace({source, line, variable});
  if (is_new) entry->second = plan.site({.source = source, .location = {line, 1}, .variable = variable});
  return entry->second;
}

void Origins::finish(Plan& plan) const {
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

}  // namespace rehearse::detail::program
