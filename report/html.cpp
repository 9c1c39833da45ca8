#include "report/html.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "report/excerpt.h"
#include "report/explain/explain.h"
#include "report/page_text.h"
#include "report/text.h"
#include "report/timeline/timeline.h"

namespace rehearse::detail {
namespace {

using PageData = nlohmann::json;

// The page's script puts every string on the page as text. This keeps any from reordering those around it.
PageData texts_of(std::span<const std::string> texts) {
  PageData list = PageData::array();
  for (const std::string& text : texts) list.push_back(printable(text));
  return list;
}

// Of a long line, such as a row of a schedule, only the part around the label is shown.
PageData data_of(const Label& label) {
  constexpr std::uint32_t longest_line_in_page = 120;
  constexpr std::uint32_t context = 18;
  const auto& [source, location, stack] = label.place;
  const std::string_view line = source ? source->line(location.line) : "";
  const std::size_t length = character_count(line);
  const std::uint32_t reach = length <= longest_line_in_page ? longest_line_in_page : context;
  const std::uint32_t first = location.column > reach ? location.column - reach : 1;
  const std::uint32_t last = location.column + std::min(location.width, longest_line_in_page);
  return {{"file", source ? printable(source->path()) : ""},
          {"line", location.line},
          {"before", (first > 1 ? "…" : "") + shown_text(line, {first, location.column})},
          {"at", shown_text(line, {location.column, last})},
          {"after", shown_text(line, {last, last + reach}) + (last + reach <= length ? "…" : "")},
          {"text", printable(label.text)}};
}

PageData data_of(const Finding& finding, const Result& result, const Timeline::Marking& marking) {
  const Explanation told = explain(finding, result.dialect);
  PageData data{{"kind", name_of(finding.kind)},
                {"severity", name_of(finding.severity)},
                {"message", printable(told.message)},
                {"reasons", texts_of(told.reasons)},
                {"notes", texts_of(notes_on(finding, told, result.checked))},
                {"help", printable(told.help)},
                {"culprits", finding.culprits},
                {"labels", PageData::array()},
                {"marks", PageData::array()},
                {"links", PageData::array()}};
  for (const Label& label : told.labels) data["labels"].push_back(data_of(label));
  for (const auto [span, label] : marking.marks)
    data["marks"].push_back({{"span", span}, {"label", static_cast<std::int32_t>(label)}});
  for (const auto& [from, to, words] : marking.links)
    data["links"].push_back({{"from", from}, {"to", to}, {"words", words}});
  return data;
}

// One array for each field, which is far smaller than an object for each span. -1 stands for no number.
PageData spans_of(const Timeline& timeline) {
  const auto field = [&](const auto& number_of) {
    std::vector<std::int32_t> numbers;
    numbers.reserve(timeline.spans.size());
    for (const Timeline::Span& span : timeline.spans)
      numbers.push_back(static_cast<std::int32_t>(std::invoke(number_of, span)));
    return numbers;
  };
  std::unordered_map<std::string_view, std::size_t> known;
  PageData strings = PageData::array();
  const auto intern = [&](std::string_view text) {
    const auto [entry, is_new] = known.try_emplace(text, known.size());
    if (is_new) strings.push_back(printable(text));
    return entry->second;
  };
  const auto code_at = [&](const Place& place) {
    constexpr std::size_t longest_line = 160;
    const std::string_view line = place.source ? place.source->line(place.location.line) : "";
    return intern(line.size() <= longest_line ? line : "");
  };
  using Span = Timeline::Span;
  PageData data{{"row", field(&Span::row)},
                {"from", field(&Span::from)},
                {"to", field(&Span::to)},
                {"microbatch", field(&Span::microbatch)},
                {"step", field(&Span::step)},
                {"collective", field(&Span::collective)},
                {"sort", field(&Span::sort)},
                {"state", field(&Span::state)},
                {"name", field([&](const Span& span) { return intern(span.name); })},
                {"file", field([&](const Span& span) {
                   return span.place.source ? intern(span.place.source->path()) : intern("");
                 })},
                {"line", field([](const Span& span) { return span.place.location.line; })},
                {"column", field([](const Span& span) { return span.place.location.column; })},
                {"code", field([&](const Span& span) { return code_at(span.place); })}};
  data["strings"] = std::move(strings);
  return data;
}

PageData data_of(const Timeline& timeline) {
  PageData data{{"times", timeline.times},
                {"unit", timeline.unit},
                {"hasTimes", timeline.has_times},
                {"ending", timeline.ending},
                {"ranks", timeline.ranks},
                {"notes", texts_of(timeline.notes)},
                {"memoryLimit", timeline.memory_limit.value_or(0)},
                {"spans", spans_of(timeline)}};
  for (const char* list : {"rows", "sends", "receives", "memory", "ports"}) data[list] = PageData::array();
  for (const auto& [rank, name] : timeline.rows)
    data["rows"].push_back({{"rank", rank}, {"name", printable(name)}});
  for (const Timeline::Arrow& message : timeline.messages) {
    data["sends"].push_back(message.from);
    data["receives"].push_back(message.to);
  }
  for (const auto& [rank, levels] : timeline.memory) {
    PageData& memory = data["memory"].emplace_back(PageData{{"rank", rank}});
    for (const auto [column, bytes] : levels) {
      memory["columns"].push_back(column);
      memory["bytes"].push_back(bytes);
    }
  }
  constexpr std::size_t most_ports = 2000;
  data["portCount"] = timeline.ports.size();
  for (const auto& [role, name, types] :
       std::span(timeline.ports).first(std::min(timeline.ports.size(), most_ports))) {
    std::map<std::string, std::vector<Rank>> holders;
    for (const auto& [rank, type] : types) holders[type].push_back(rank);
    PageData& port = data["ports"].emplace_back(PageData{{"role", role}, {"name", printable(name)}});
    for (const auto& [type, ranks] : holders)
      port["parts"].push_back({{"type", type}, {"ranks", ranks}, {"text", ranks_text(ranks)}});
  }
  return data;
}

}  // namespace

std::string as_html(const Result& result, const Timeline& whole, const std::string& summary,
                    const std::string& title) {
  std::optional<Timeline> part;
  if (whole.spans.size() > most_spans_on_a_page) part = cut_down(whole, most_spans_on_a_page);
  const Timeline& timeline = part ? *part : whole;

  PageData data{{"title", printable(title)},
                {"verdict", name_of(result.verdict)},
                {"summary", summary},
                {"findingCount", result.findings.size()},
                {"findings", PageData::array()},
                {"timeline", data_of(timeline)}};
  for (std::size_t i = 0; i < std::min(result.findings.size(), most_markings); ++i) {
    const bool is_marked = i < timeline.markings.size();
    data["findings"].push_back(
        data_of(result.findings[i], result, is_marked ? timeline.markings[i] : Timeline::Marking{}));
  }
  // The data stands in a script element, which only a `<` can end or upset.
  std::string page(page_before_data);
  for (const char c : data.dump(-1, ' ', false, PageData::error_handler_t::replace)) {
    if (c == '<') {
      page += "\\u003c";
    } else {
      page += c;
    }
  }
  return page.append(page_after_data);
}

}  // namespace rehearse::detail
