#include "record/log/parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "record/log/decode.h"
#include "record/log/log_file.h"
#include "record/log/native_part.h"
#include "record/log/rosters.h"

namespace rehearse::detail::call_log {
namespace {

template <class T>
std::optional<T> record_as(const Framed& framed) {
  if (framed.kind != kind_of<T>()) return std::nullopt;
  T record;
  Decoder{framed.fields}(record);
  return record;
}

// Reads one rank's parts as one: first to learn what the whole log needs, and then to copy them.
class RankParts {
 public:
  RankParts(Rank rank, const std::vector<std::string>& paths) : rank_(rank), paths_(paths) {}

  void survey(Rosters& rosters) {
    read([&](const Framed& record) {
      if (const auto own = record_as<Text>(record)) texts_.add(std::string(own->text));
      if (const auto group = record_as<GroupDeclaration>(record)) backends_.insert(group->backend);
      if (const auto membership = record_as<Membership>(record)) {
        backends_.insert(membership->backend);
        rosters.add(rank_, text(membership->key), *membership);
      }
      if (const auto gpu = record_as<NextGroupOnGpu>(record)) rosters.add(*gpu);
      if (const auto end = record_as<End>(record)) rosters.add(rank_, *end);
      if (record.kind == kind_of<Stream>()) backends_.insert(Backend::nccl);
      is_native_ = is_native_ || record.kind == kind_of<CodeFrame>();
      hand_overs_.survey(record);
    });
    hand_overs_.finish_survey();
  }

  const std::set<Backend>& backends() const { return backends_; }

  void copy(const Rosters& rosters, CodePlaces& places, LogWriter& log) {
    std::optional<NativePartWriter> native;
    if (is_native_) native.emplace(rank_, texts_, std::move(hand_overs_), places, log);
    bool is_cut_off = false;
    read([&](const Framed& record) {
      if (is_cut_off) return;
      const auto membership = record_as<Membership>(record);
      if (!membership) return native ? native->add(record) : log.add_encoded(rank_, record);
      const std::vector<RankRun>& members = rosters.members_of(text(membership->key), *membership);
      // No later record could name the group, so the rank's log stops here.
      is_cut_off = members.empty();
      if (is_cut_off) {
        return log.add(rank_, Gap{.cause = Gap::Cause::unrecorded,
                                  .detail = "a communicator whose members are not one to a process"});
      }
      log.add(rank_, GroupDeclaration{membership->key, membership->title, membership->backend, members});
    });
  }

 private:
  // Calls `visit` with each record up to the first `End`. Other threads may have written after that. The rank
  // may still be running, so a second reading stops where the first did.
  void read(const std::function<void(const Framed&)>& visit) {
    bool has_ended = false;
    std::uint64_t records = 0;
    try {
      for (std::size_t file = 0; file < paths_.size(); ++file) {
        const bool is_again = file < records_until_.size();
        std::ifstream part(paths_[file], std::ios::binary);
        read_part(rank_, part, [&](const Framed& record) {
          if (has_ended || (is_again && records == records_until_[file])) return;
          ++records;
          has_ended = record.kind == kind_of<End>();
          visit(record);
        });
        if (!is_again) records_until_.push_back(records);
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

  Rank rank_;
  const std::vector<std::string>& paths_;
  std::vector<std::uint64_t> records_until_;  // The end of each file.
  Table<TextId, std::string> texts_;
  std::set<Backend> backends_;  // A stream counts as NCCL.
  bool is_native_ = false;
  IdleHandOvers hand_overs_;
};

Backend backend_of_log(const std::set<Backend>& backends) {
  if (std::ranges::any_of(backends, [](Backend backend) { return has_streams(backend); }))
    return Backend::nccl;
  return backends.contains(Backend::mpi) ? Backend::mpi : Backend::gloo;
}

}  // namespace

void join_parts(std::span<const std::vector<std::string>> paths_by_rank, std::ostream& out) {
  const auto size = static_cast<std::uint32_t>(paths_by_rank.size());
  Rosters rosters(size);
  std::vector<RankParts> ranks;
  std::set<Backend> backends;
  for (const Rank rank : IdRange<Rank>{0, size}) {
    RankParts& parts = ranks.emplace_back(rank, paths_by_rank[index(rank)]);
    parts.survey(rosters);
    backends.insert(parts.backends().begin(), parts.backends().end());
  }
  rosters.complete();
  LogWriter log(out, {size, backend_of_log(backends)});
  if (!rosters.further_ranks().gpus.empty()) log.add(Rank{0}, rosters.further_ranks());
  CodePlaces places;
  for (RankParts& parts : ranks) parts.copy(rosters, places, log);
  log.finish();
}

}  // namespace rehearse::detail::call_log
