#include "report/perfetto.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/explain.h"
#include "report/timeline/timeline.h"

namespace rehearse::detail {
namespace {

// What `printable` leaves is valid UTF-8 without control characters.
std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

class PerfettoWriter {
 public:
  PerfettoWriter(const Result& result, const Timeline& timeline)
      : findings_(result.findings), timeline_(timeline) {
    // Perfetto ties an arrow to the slice that it falls within, so no column may be without width.
    constexpr std::int64_t least_width_ns = 4;
    constexpr double longest_ns = 1e18;
    const double unit_ns = std::min(timeline_.unit == "s" ? 1e9 : 1e6, longest_ns / timeline_.times.back());
    for (const double time : timeline_.times) {
      const std::int64_t earliest = starts_ns_.empty() ? 0 : starts_ns_.back() + least_width_ns;
      starts_ns_.push_back(std::max<std::int64_t>(earliest, std::llround(time * unit_ns)));
    }
  }

  std::string write() && {
    for (const RowId row : timeline_.rows.ids()) add_track(row);
    std::map<SpanId, std::string> remarks;
    for (std::size_t i = 0; i < std::min(timeline_.markings.size(), findings_.size()); ++i) {
      const std::string message = explain(findings_[i]).message;
      for (const auto& mark : timeline_.markings[i].marks) remarks.try_emplace(mark.span, message);
    }
    for (const SpanId span : spans_in_order(timeline_)) {
      const auto remark = remarks.find(span);
      add_slice(timeline_.spans[span], remark == remarks.end() ? "" : remark->second);
    }
    for (const Timeline::Arrow& message : timeline_.messages) add_flow("message", "message", message);
    for (const Timeline::Marking& marking : timeline_.markings) {
      for (const Timeline::Arrow& link : marking.links)
        add_flow("finding", fmt::format("{} {} {}", mention(link.from), link.words, mention(link.to)), link);
    }
    for (const auto& [rank, levels] : timeline_.memory) {
      for (const auto [column, bytes] : levels) {
        add(R"("ph":"C","name":"memory","pid":{},"ts":{},"args":{{"bytes":{}}})", index(rank) + 1,
            microseconds(start_ns(column)), bytes);
      }
    }
    return text_ + "\n]}\n";
  }

 private:
  template <class... Values>
  void add(fmt::format_string<Values...> fields, Values&&... values) {
    text_ += text_.back() == '[' ? "\n{" : ",\n{";
    fmt::format_to(std::back_inserter(text_), fields, std::forward<Values>(values)...);
    text_ += '}';
  }

  static std::string microseconds(std::int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

  std::int64_t start_ns(std::uint32_t column) const {
    constexpr std::int64_t least_width_ns = 1000;
    if (column <= timeline_.end()) return starts_ns_[column];
    return starts_ns_.back() + (column - timeline_.end()) * std::max(least_width_ns, starts_ns_.back() / 10);
  }

  // A thread whose id is that of a process would be taken for its main thread.
  std::string track_of(RowId row) const {
    return fmt::format(R"("pid":{},"tid":{})", index(timeline_.rows[row].rank) + 1,
                       timeline_.ranks + 1 + index(row));
  }

  void add_track(RowId row) {
    const auto& [rank, name] = timeline_.rows[row];
    if (row == RowId{0} || timeline_.rows[RowId{index(row) - 1}].rank != rank) {
      add(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":"rank {}"}})", index(rank) + 1,
          index(rank));
      add(R"("ph":"M","name":"process_sort_index","pid":{},"args":{{"sort_index":{}}})", index(rank) + 1,
          index(rank));
    }
    add(R"("ph":"M","name":"thread_name",{},"args":{{"name":{}}})", track_of(row), json_string(name));
  }

  void add_slice(const Timeline::Span& span, const std::string& remark) {
    std::string args = fmt::format(R"("state":"{}")", name_of(span.state));
    if (span.place.source) {
      const Location& location = span.place.location;
      args += R"(,"source":)" +
              json_string(fmt::format("{}:{}:{}", span.place.source->path(), location.line, location.column));
    }
    if (span.microbatch != Timeline::no_number) args += fmt::format(R"(,"microbatch":{})", span.microbatch);
    if (span.step != Timeline::no_number) args += fmt::format(R"(,"step":{})", span.step);
    if (!remark.empty()) args += R"(,"finding":)" + json_string(remark);
    const bool is_done = span.state == Timeline::State::done;
    add(R"("ph":"X","name":{},"cat":"{}",{},"ts":{},"dur":{},"args":{{{}}})",
        json_string(is_done ? span.name : fmt::format("{} ({})", span.name, name_of(span.state))),
        name_of(span.sort), track_of(span.row), microseconds(start_ns(span.from)),
        microseconds(start_ns(span.to) - start_ns(span.from)), args);
  }

  std::string mention(SpanId span) const {
    return fmt::format("rank {}'s {}", index(timeline_.rank_of(span)), timeline_.spans[span].name);
  }

  // A flow cannot go back in time, so a link that does is turned round. Its name still reads the right way.
  void add_flow(std::string_view category, std::string_view name, const Timeline::Arrow& arrow) {
    const Timeline::Span* from = &timeline_.spans[arrow.from];
    const Timeline::Span* to = &timeline_.spans[arrow.to];
    if (from->from >= to->to) std::swap(from, to);
    const std::string flow =
        fmt::format(R"("cat":"{}","name":{},"id":{})", category, json_string(name), ++flows_);
    add(R"("ph":"s",{},{},"ts":{})", flow, track_of(from->row), microseconds(start_ns(from->from) + 1));
    add(R"("ph":"f","bp":"e",{},{},"ts":{})", flow, track_of(to->row), microseconds(start_ns(to->to) - 1));
  }

  const std::vector<Finding>& findings_;
  const Timeline& timeline_;
  std::vector<std::int64_t> starts_ns_;
  std::uint64_t flows_ = 0;
  std::string text_ = R"({"traceEvents":[)";
};

}  // namespace

std::string as_perfetto(const Result& result, const Timeline& timeline) {
  return PerfettoWriter(result, timeline).write();
}

}  // namespace rehearse::detail
