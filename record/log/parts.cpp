#include "record/log/parts.h"

#include <fmt/core.h>

#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "record/log/decode.h"
#include "record/log/log_file.h"
#include "record/log/rosters.h"

namespace rehearse::detail::call_log {
namespace {

// Reads one rank's parts as one.
class RankParts {
 public:
  RankParts(Rank rank, const std::vector<std::string>& paths) : rank_(rank), paths_(paths) {}

  // Calls `visit` with each record up to the first `End`. Other threads may have written after that.
  void read(const std::function<void(const Framed&)>& visit) {
    bool has_ended = false;
    std::uint64_t records = 0;
    try {
      for (const std::string& path : paths_) {
        std::ifstream part(path, std::ios::binary);
        read_part(rank_, part, [&](const Framed& record) {
          if (has_ended) return;
          ++records;
          has_ended = record.kind == kind_of<End>();
          if (const std::optional<Text> text = as<Text>(record)) texts_.add(std::string(text->text));
          visit(record);
        });
      }
    } catch (const BadRecord& error) {
      throw InputError(
          fmt::format("record {} of rank {}: {}", with_commas(records), index(rank_), error.what()));
    }
  }

  std::string_view text(TextId id) const {
    if (id == none<TextId>) return {};
    if (!texts_.has(id)) throw BadRecord("no earlier record declares its text");
    return texts_[id];
  }

  template <class T>
  static std::optional<T> as(const Framed& framed) {
    if (framed.kind != kind_of<T>()) return std::nullopt;
    T record;
    Decoder{framed.fields}(record);
    return record;
  }

 private:
  Rank rank_;
  const std::vector<std::string>& paths_;
  Table<TextId, std::string> texts_;
};

// Returns whether the rank has streams.
bool survey_parts(Rank rank, const std::vector<std::string>& paths, Rosters& rosters) {
  bool needs_streams = false;
  RankParts parts(rank, paths);
  parts.read([&](const Framed& record) {
    const auto group = RankParts::as<GroupDeclaration>(record);
    const auto membership = RankParts::as<Membership>(record);
    needs_streams = needs_streams || record.kind == kind_of<Stream>() ||
                    (group && has_streams(group->backend)) ||
                    (membership && has_streams(membership->backend));
    if (membership) rosters.add(rank, parts.text(membership->key), *membership);
    if (const auto end = RankParts::as<End>(record)) rosters.add(rank, *end);
  });
  return needs_streams;
}

void copy_parts(Rank rank, const std::vector<std::string>& paths, const Rosters& rosters, LogWriter& log) {
  bool is_cut_off = false;
  RankParts parts(rank, paths);
  parts.read([&](const Framed& record) {
    if (is_cut_off) return;
    const auto membership = RankParts::as<Membership>(record);
    if (!membership) return log.add_encoded(rank, record);
    const std::vector<RankRun>& members = rosters.members_of(parts.text(membership->key), *membership);
    // No later record could name the group, so the rank's log stops here.
    is_cut_off = members.empty();
    if (is_cut_off) {
      return log.add(rank, Gap{.cause = Gap::Cause::unrecorded,
                               .detail = "a communicator whose members are not one to a process"});
    }
    log.add(rank, GroupDeclaration{membership->key, membership->title, membership->backend, members});
  });
}

}  // namespace

void join_parts(std::span<const std::vector<std::string>> paths_by_rank, std::ostream& out) {
  Header header{static_cast<std::uint32_t>(paths_by_rank.size()), Backend::gloo};
  const IdRange<Rank> ranks{0, header.ranks};
  Rosters rosters(header.ranks);
  for (const Rank rank : ranks) {
    if (survey_parts(rank, paths_by_rank[index(rank)], rosters)) header.backend = Backend::nccl;
  }
  rosters.complete();
  LogWriter log(out, header);
  for (const Rank rank : ranks) copy_parts(rank, paths_by_rank[index(rank)], rosters, log);
  log.finish();
}

}  // namespace rehearse::detail::call_log
