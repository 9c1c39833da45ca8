#include "record/log/amend.h"

#include <functional>

#include "record/log/log_file.h"

namespace rehearse::detail::call_log {
namespace {

void for_each_record(BlockReader& blocks, const std::function<void(Rank, const Framed&)>& visit) {
  for (const Rank rank : IdRange<Rank>{0, blocks.header().ranks}) {
    while (std::optional<std::string_view> block = blocks.next_of(rank)) {
      while (const std::optional<Framed> record = take_record(*block)) visit(rank, *record);
    }
  }
}

}  // namespace

std::optional<std::uint32_t> ranks_if_whole(std::istream& log, const Limits& limits) {
  BlockReader blocks(log, "the recording", limits);
  std::uint32_t finished = 0;
  bool has_gap = false;
  for_each_record(blocks, [&](Rank /*rank*/, const Framed& record) {
    has_gap = has_gap || record.kind == kind_of<Gap>();
    if (record.kind != kind_of<End>()) return;
    End end;
    Decoder{record.fields}(end);
    finished += end.how == End::How::finished ? 1 : 0;
  });
  return !has_gap && finished == blocks.header().ranks ? std::optional(finished) : std::nullopt;
}

void add_comparison(std::istream& log, const ReferenceResult& comparison, const Limits& limits,
                    std::ostream& out) {
  BlockReader blocks(log, "the recording", limits);
  LogWriter writer(out, blocks.header());
  const Rank own = id_at<Rank>(comparison.difference ? comparison.difference->ranks.at(0) : 0);
  for_each_record(blocks, [&](Rank rank, const Framed& record) {
    if (rank == own && record.kind == kind_of<End>()) writer.add(rank, comparison);
    writer.add_encoded(rank, record);
  });
  writer.finish();
}

void trust_unknown_values(std::istream& log, const Limits& limits, std::ostream& out) {
  BlockReader blocks(log, "the recording", limits);
  LogWriter writer(out, blocks.header());
  for_each_record(blocks, [&](Rank rank, const Framed& record) {
    if (record.kind != kind_of<UnknownValues>()) return writer.add_encoded(rank, record);
    UnknownValues values;
    Decoder{record.fields}(values);
    values.is_harmless = true;
    writer.add(rank, values);
  });
  writer.finish();
}

}  // namespace rehearse::detail::call_log
