#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "exec/device/accelerator.h"

namespace rehearse::detail {

// Which communicator carries each call. All ranks work this out alike.
//
// A communicator runs its calls one after another. So a group has just one if each member makes its calls
// there from one ordered lane, as under NCCL's own rules. Calls that must progress independently, as under
// gloo's, get one for each direction between two ranks.
class Routes {
 public:
  struct Communicator {
    Members members;
    std::set<std::pair<Rank, Rank>> links;  // The senders and receivers that it will have to connect.
    bool has_collectives = false;
    bool follows_a_lane = false;
  };

  // Throws `InputError` for a message to one's own rank that NCCL cannot carry.
  explicit Routes(const Plan& plan);

  const Table<CommunicatorId, Communicator>& all() const { return communicators_; }
  // How many communicators the rank is a member of.
  std::uint32_t count_on(Rank rank) const { return counts_[rank]; }
  std::uint32_t most_on_a_member(CommunicatorId id) const;
  CommunicatorId of(Rank rank, const Message& message) const { return ids_.at(key_of(rank, message)); }
  CommunicatorId of(const Collective& collective) const { return ids_.at(key_of(collective)); }

 private:
  // A group, a tag, a sort of traffic, and two ranks if it is for those alone.
  using Key = std::tuple<GroupId, std::int64_t, Traffic, Rank, Rank>;

  Key shared_key_of(Rank rank, ChannelId channel, Rank peer) const;
  Key key_of(Rank rank, const Message& message) const;
  Key key_of(const Collective& collective) const;
  void find_unshareable(Rank rank);
  Communicator& communicator_for(const Key& key);
  void add_messages(Rank rank, const Exchange& exchange);
  void add_collective(Rank rank, const Collective& collective);

  const Plan& plan_;
  std::set<Key> unshareable_;
  std::map<Key, CommunicatorId> ids_;
  Table<CommunicatorId, Communicator> communicators_;
  Table<Rank, std::uint32_t> counts_;
};

// NCCL has no such collective, so it is made of transfers.
constexpr bool is_made_of_transfers(Pattern pattern) { return pattern >= Pattern::all_to_all; }

// One rank's calls that disagree with their partners. NCCL may hang on those or corrupt memory, so they go as
// signals: as on the CPU, they finish without moving data and are reported afterwards.
class Disagreements {
 public:
  Disagreements(const Plan& plan, Rank rank);

  // `party` is a message's position in its batch. For a call that disagrees, this is how many bytes it can
  // still move: a message's if its receive is only larger, and otherwise 0.
  std::optional<std::size_t> bytes_moved(TaskId task, std::uint32_t act, std::size_t party) const {
    const auto found = calls_.find({task, repeats_every_step_ ? act % own_.tasks[task].acts : act, party});
    return found == calls_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  bool find(const Plan& plan, Rank rank);

  const RankPlan& own_;
  bool repeats_every_step_ = true;
  std::map<std::tuple<TaskId, std::uint32_t, std::size_t>, std::size_t> calls_;
};

}  // namespace rehearse::detail
