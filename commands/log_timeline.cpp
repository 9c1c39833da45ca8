#include "commands/log_timeline.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "record/flight_recorder/standstill.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

using dumps::Sighting;

class LogPainter {
 public:
  explicit LogPainter(const dumps::Logs& logs)
      : logs_(logs), standstill_(dumps::find_standstill(logs)), spans_(logs.dumps.size()) {}

  Timeline paint(std::span<const Finding> findings) && {
    std::size_t columns = 0;
    for (const dumps::Dump* dump : logs_.dumps) columns = std::max(columns, dump ? columns_of(*dump) : 0);
    timeline_ = {.times = std::vector<double>(columns + 1),
                 .has_times = false,
                 .ranks = static_cast<std::uint32_t>(logs_.dumps.size())};
    std::iota(timeline_.times.begin(), timeline_.times.end(), 0);
    for (const dumps::Dump* dump : logs_.dumps) {
      if (dump) add_calls(*dump);
    }
    add_messages();
    for (const Finding& finding : findings) timeline_.markings.push_back(marking_of(finding));
    if (!standstill_.holdups.empty()) timeline_.ending = "the logs stop";
    sort_rows();
    untangle_rows(timeline_);
    return std::move(timeline_);
  }

 private:
  Timeline::State state_of(Sighting sighting) const {
    const dumps::Stand& stand = standstill_.stands[sighting.rank()];
    if (stand.first.empty()) return Timeline::State::done;
    const dumps::LoggedCall& call = *sighting.call;
    const std::uint32_t stuck_batch = stand.first[0].call.call->batch;
    if (call.batch < stuck_batch || call.state == dumps::CallState::completed) return Timeline::State::done;
    if (call.batch == stuck_batch) return Timeline::State::stuck;
    const bool may_be_done =
        call.state == dumps::CallState::retired && !logs_.group_of(sighting).follows_device;
    return may_be_done ? Timeline::State::done : Timeline::State::stuck;
  }

  // A call that is left open reaches past the last column, and needs none of its own.
  std::size_t columns_of(const dumps::Dump& dump) const {
    const bool ends_open =
        !dump.calls.empty() && state_of({&dump, &dump.calls.back()}) != Timeline::State::done;
    return dump.calls.size() - (ends_open ? 1 : 0);
  }

  RowId row_of(Rank rank, GroupId group) {
    const auto [row, is_new] = rows_.try_emplace({rank, group});
    if (is_new) row->second = timeline_.rows.add({rank, "group " + logs_.groups[group].name});
    return row->second;
  }

  static std::string caption_of(const std::string& name) { return name.substr(0, name.find(" in group ")); }

  // Of the open calls in a group, only the last reaches to the end, so that they can share a row.
  void add_calls(const dumps::Dump& dump) {
    std::map<RowId, SpanId> last_open;
    Table<dumps::OriginId, Place> places(dump.origins.size());
    for (std::uint32_t column = 0; column < dump.calls.size(); ++column) {
      const Sighting sighting{&dump, &dump.calls[column]};
      const GroupId group = logs_.group_id_of(sighting);
      Place& place = places[sighting.call->origin];
      if (!place.source) place = dumps::place_of(sighting);
      Timeline::Span span{.row = row_of(dump.rank, group),
                          .from = column,
                          .to = column + 1,
                          .name = caption_of(logs_.name(sighting)),
                          .place = place,
                          .sort = Timeline::Sort::call,
                          .state = state_of(sighting)};
      if (sighting.call->form == dumps::Form::collective)
        span.collective =
            collectives_.try_emplace({group, sighting.call->sequence}, collectives_.size()).first->second;
      const SpanId id = timeline_.spans.add(span);
      spans_[dump.rank].push_back(id);
      if (span.state == Timeline::State::stuck) last_open[span.row] = id;
    }
    for (const auto& [row, span] : last_open) timeline_.spans[span].to = timeline_.end() + 1;
  }

  SpanId span_of(Sighting sighting) const { return spans_[sighting.rank()][sighting.position()]; }

  void add_messages() {
    for (const MeetingId meeting : logs_.meetings()) {
      std::vector<Sighting> ends = logs_.calls_in(meeting);
      if (ends.size() != 2 || ends[0].call->form == dumps::Form::collective) continue;
      if (ends[0].call->form != dumps::Form::send) std::swap(ends[0], ends[1]);
      if (logs_.pairs_from_start(ends[0]) && timeline_.spans[span_of(ends[1])].state == Timeline::State::done)
        timeline_.messages.push_back({span_of(ends[0]), span_of(ends[1])});
    }
  }

  // Stands for the call with which a rank would answer this one.
  SpanId missing_answer(Sighting call, dumps::HoldupId holdup, Rank rank) {
    const auto [entry, is_new] = missing_.try_emplace({holdup, rank});
    if (!is_new) return entry->second;
    const std::string name = caption_of(logs_.missing_answer(call, rank).name.label.value());
    return entry->second = timeline_.spans.add({.row = row_of(rank, logs_.group_id_of(call)),
                                                .from = timeline_.end() + 1,
                                                .to = timeline_.end() + 2,
                                                .name = logs_.dumps[rank] ? name : "no dump",
                                                .sort = Timeline::Sort::call,
                                                .state = Timeline::State::unstarted});
  }

  // Follows the waits from one call, through the first few ranks that it needs, until they come round or end.
  void add_waits(Timeline::Marking& marking, Sighting call) {
    constexpr std::size_t most_followed = 4;
    constexpr std::size_t most_links = 64;
    const dumps::Stand& stand = standstill_.stands[call.rank()];
    const auto stay =
        std::ranges::find(stand.first, call.call, [](const dumps::Stay& own) { return own.call.call; });
    if (stay == stand.first.end() || marking.links.size() >= most_links ||
        std::ranges::count(marking.links, span_of(call), &Timeline::Arrow::from) > 0)
      return;
    const dumps::Holdup& holdup = standstill_.holdups[stay->holdup];
    std::vector<SpanId> needed;
    for (const Rank rank : holdup.absent) {
      if (needed.size() < most_followed) needed.push_back(missing_answer(call, stay->holdup, rank));
    }
    for (const Sighting queued : holdup.queued) {
      if (needed.size() < most_followed) needed.push_back(span_of(queued));
    }
    for (const SpanId span : needed) {
      marking.links.push_back({span_of(call), span, "needs"});
      mark_once(marking, span);
      const std::vector<dumps::Stay>& ahead = standstill_.stands[timeline_.rank_of(span)].first;
      if (ahead.empty() || std::ranges::count(marking.links, span, &Timeline::Arrow::from) > 0) continue;
      marking.links.push_back({span, span_of(ahead[0].call), "is behind"});
      mark_once(marking, span_of(ahead[0].call));
      add_waits(marking, ahead[0].call);
    }
  }

  static void mark_once(Timeline::Marking& marking, SpanId span) {
    if (std::ranges::count(marking.marks, span, &Timeline::Marking::Mark::span) == 0)
      marking.marks.push_back({span});
  }

  Timeline::Marking marking_of(const Finding& finding) {
    const std::vector<Label> labels = explain(finding).labels;
    Timeline::Marking marking;
    std::vector<Sighting> calls;
    for (std::uint32_t label = 0; label < labels.size(); ++label) {
      const Subject& subject = labels[label].subject;
      if (subject.rank == none<Rank>) continue;
      calls.push_back(logs_.sighting_of(subject));
      marking.marks.push_back({span_of(calls.back()), label});
    }
    if (finding.kind == Kind::mismatch && calls.size() >= 2)
      marking.links.push_back({span_of(calls[0]), span_of(calls[1]), "pairs with"});
    if (finding.kind != Kind::hang) return marking;
    for (const Sighting call : calls) add_waits(marking, call);
    return marking;
  }

  void sort_rows() {
    Table<RowId, Timeline::Row> sorted;
    Table<RowId, RowId> ids(rows_.size());
    for (const auto& [key, row] : rows_) ids[row] = sorted.add(timeline_.rows[row]);
    for (Timeline::Span& span : timeline_.spans) span.row = ids[span.row];
    timeline_.rows = std::move(sorted);
  }

  const dumps::Logs& logs_;
  dumps::Standstill standstill_;
  Table<Rank, std::vector<SpanId>> spans_;
  std::map<std::pair<Rank, GroupId>, RowId> rows_;
  std::map<std::pair<GroupId, std::int64_t>, std::uint32_t> collectives_;
  std::map<std::pair<dumps::HoldupId, Rank>, SpanId> missing_;
  Timeline timeline_;
};

}  // namespace

Timeline timeline_of(const dumps::Logs& logs, std::span<const Finding> findings) {
  return LogPainter(logs).paint(findings.first(std::min(findings.size(), most_markings)));
}

}  // namespace rehearse::detail
