#include "checker/symmetry/ports.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/activity.h"
#include "base/time_limit.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail::symmetry {
namespace {

// Enough to show several faults, and few enough to be checked in full at once.
constexpr std::size_t most_suspects = 64;

CohortPorts ports_of(const Cohort& cohort) {
  const RankPlan& plan = cohort.plan;
  CohortPorts made{.of_messages = std::vector<Turn>(plan.messages.size()),
                   .of_collectives = Table<TaskId, Turn>(plan.tasks.size())};
  std::map<std::pair<Rank, ChannelId>, PortId> ids;
  const auto add = [&](ChannelId channel, Rank peer, bool is_receive, Party party) {
    const auto [entry, is_new] = ids.try_emplace({peer, channel});
    if (is_new) entry->second = made.ports.add({channel, peer});
    Port& port = made.ports[entry->second];
    std::vector<Party>& parties = is_receive ? port.receives : port.sends;
    parties.push_back(party);
    return Turn{entry->second, static_cast<std::uint32_t>(parties.size() - 1)};
  };
  for (const Lane& lane : plan.lanes) {
    for (const TaskId task : lane.order) {
      const Work& work = plan.tasks[task].work;
      if (const auto* collective = std::get_if<Collective>(&work))
        made.of_collectives[task] = add(collective->channel, none<Rank>, false, {task});
      const auto* exchange = std::get_if<Exchange>(&work);
      for (std::uint32_t i = 0; exchange && i < exchange->messages.count; ++i) {
        const std::uint32_t number = exchange->messages.first + i;
        const Message& message = plan.messages[number];
        made.of_messages[number] =
            add(message.channel, message.peer, message.direction == Direction::receive, {task, number});
      }
    }
  }
  return made;
}

}  // namespace

class Ports::MessagePairer {
 public:
  explicit MessagePairer(Ports& ports) : ports_(ports) {}

  void pair(CohortId id, Port& port) {
    const Cohort& cohort = ports_.cohort(id);
    port.answers.resize(cohort.ranks.size());
    for (std::uint32_t member = 0; member < cohort.ranks.size(); ++member) {
      const Rank rank = cohort.ranks[member];
      const Rank peer = cohort.peers[port.peer][member];
      const Seat far = ports_.seats_[peer];
      const Cohort& other = ports_.cohort(far.cohort);
      const auto answers = [&](PortId candidate) {
        const Port& own = ports_.ports_[far.cohort].ports[candidate];
        return !own.is_collective() && other.peers[own.peer][far.member] == rank &&
               other.real_channel(far.member, own.channel) == cohort.real_channel(member, port.channel);
      };
      Guess& guess = guesses_[index(far.cohort) % guesses_.size()];
      if (guess.port != &port || guess.cohort != far.cohort || guess.answer == none<PortId> ||
          !answers(guess.answer)) {
        guess = {&port, far.cohort, search(far, rank, answers)};
        if (judged_.insert({&port, far.cohort, guess.answer}).second && !fit(cohort, port, guess) &&
            ports_.suspects_.size() < most_suspects)
          ports_.suspects_.insert(ports_.suspects_.end(), {rank, peer});
      }
      port.answers[member] = guess.answer;
    }
    judged_.clear();
  }

 private:
  // Most ranks of a cohort answer a port as the one before did.
  struct Guess {
    const Port* port = nullptr;
    CohortId cohort{};
    PortId answer{};
  };

  template <class Answers>
  PortId search(Seat seat, Rank peer, const Answers& answers) {
    constexpr std::size_t most_without_index = 128;
    const Table<PortId, Port>& ports = ports_.ports_[seat.cohort].ports;
    if (ports.size() <= most_without_index) {
      for (const PortId port : ports.ids()) {
        if (answers(port)) return port;
      }
      return none<PortId>;
    }
    const Cohort& cohort = ports_.cohort(seat.cohort);
    auto& by_peer = indexes_[cohort.ranks[seat.member]];
    if (by_peer.empty()) {
      for (const PortId port : ports.ids())
        by_peer.emplace_back(
            ports[port].is_collective() ? none<Rank> : cohort.peers[ports[port].peer][seat.member], port);
      std::ranges::sort(by_peer);
    }
    for (const auto& [rank, port] :
         std::ranges::equal_range(by_peer, peer, {}, &std::pair<Rank, PortId>::first)) {
      if (answers(port)) return port;
    }
    return none<PortId>;
  }

  // The other direction is judged from the other end.
  bool fit(const Cohort& cohort, const Port& port, const Guess& guess) {
    if (guess.answer == none<PortId>) return false;
    const RankPlan& far = ports_.cohort(guess.cohort).plan;
    const auto& types = ports_.folded.job.plan.types;
    const auto are_alike = [&](Party sender, Party receiver) {
      const Message& send = cohort.plan.messages[sender.message];
      const Message& receive = far.messages[receiver.message];
      if (send.buffer == none<BufferId> || receive.buffer == none<BufferId>)
        return send.buffer == receive.buffer;
      const TensorType& sent = types[cohort.plan.buffers[send.buffer].type];
      const TensorType& room = types[far.buffers[receive.buffer].type];
      if (&sent == &room) return true;
      ports_.has_short_messages_ = true;
      return receive.rules.accepts_less && sent.dtype == room.dtype && sent.count() < room.count();
    };
    return std::ranges::equal(port.sends, ports_.ports_[guess.cohort].ports[guess.answer].receives,
                              are_alike);
  }

  Ports& ports_;
  std::array<Guess, 64> guesses_;
  std::set<std::tuple<const Port*, CohortId, PortId>> judged_;
  std::unordered_map<Rank, std::vector<std::pair<Rank, PortId>>> indexes_;
};

class Ports::TeamMaker {
 public:
  explicit TeamMaker(Ports& ports) : ports_(ports), plan_(ports.folded.job.plan) {}

  void join(CohortId id, Port& port) {
    const Cohort& cohort = ports_.cohort(id);
    const Channel& channel = cohort.channels[port.channel];
    Table<GroupId, TeamId>& ids = ids_[{channel.traffic, channel.tag}];
    ids.items.resize(plan_.groups.size(), none<TeamId>);
    std::vector<Rank> root_columns;
    const std::uint32_t calls = calls_on(cohort, port, root_columns);
    std::vector<Rank> roots(root_columns.size());
    for (std::uint32_t member = 0; member < cohort.ranks.size(); ++member) {
      const GroupId group = cohort.groups[channel.group][member];
      std::ranges::transform(root_columns, roots.begin(),
                             [&](Rank column) { return cohort.peers[column][member]; });
      if (ids[group] == none<TeamId>) ids[group] = teams_.add({group, calls, roots, cohort.ranks[member]});
      Team& team = teams_[port.teams.emplace_back(ids[group])];
      ++team.size;
      if (team.odd == none<Rank> && (team.calls != calls || team.roots != roots))
        team.odd = cohort.ranks[member];
    }
  }

  void finish() {
    ports_.team_count_ = teams_.size();
    ports_.members_ = {teams_.size(), [&](const auto& add) {
                         for (const CohortId id : ports_.cohorts()) {
                           const Table<PortId, Port>& own = ports_.ports_[id].ports;
                           for (const PortId port : own.ids()) {
                             for (std::size_t i = 0; i < own[port].teams.size(); ++i)
                               add(own[port].teams[i], {ports_.cohort(id).ranks[i], port});
                           }
                         }
                       }};
    for (const TeamId id : teams_.ids()) {
      const Team& team = teams_[id];
      const bool is_sound = team.odd == none<Rank> && team.size == plan_.groups[team.group].members.size();
      if (!is_sound && ports_.suspects_.size() < most_suspects) suspect(id);
    }
  }

 private:
  struct Team {
    GroupId group;
    std::uint32_t calls;  // Of its first member, as are the roots.
    std::vector<Rank> roots;
    Rank first;
    Rank odd = none<Rank>;
    std::size_t size = 0;
  };
  using Signature = std::tuple<Pattern, Reduction, bool, TypeId, std::size_t>;

  // A number for all on which the members must agree, but for who their roots are.
  std::uint32_t calls_on(const Cohort& cohort, const Port& port, std::vector<Rank>& root_columns) {
    std::vector<Signature> calls;
    std::map<Rank, std::size_t> roots{{none<Rank>, 0}};
    for (const Party party : port.sends) {
      const auto& call = std::get<Collective>(cohort.plan.tasks[party.task].work);
      const auto [root, is_new] = roots.try_emplace(call.root, roots.size());
      if (is_new) root_columns.push_back(call.root);
      const BufferId buffer = common_buffer(call);
      calls.emplace_back(call.pattern, call.reduction, call.is_nonblocking,
                         buffer == none<BufferId> ? none<TypeId> : cohort.plan.buffers[buffer].type,
                         root->second);
    }
    return numbers_.try_emplace(std::move(calls), numbers_.size()).first->second;
  }

  // With a few members of each cohort, a single odd rank is still outnumbered.
  void suspect(TeamId id) {
    constexpr std::size_t most_of_a_cohort = 3;
    const Team& team = teams_[id];
    std::vector<Rank> present;
    for (const TeamMember member : ports_.members_of(id)) present.push_back(member.rank);
    std::ranges::sort(present);
    std::vector<Rank>& suspects = ports_.suspects_;
    suspects.push_back(team.first);
    if (team.odd != none<Rank>) suspects.push_back(team.odd);
    std::map<CohortId, std::size_t> taken;
    bool has_an_absent_one = false;
    for (const Rank rank : plan_.groups[team.group].members) {
      const bool is_first_absent = !has_an_absent_one && !std::ranges::binary_search(present, rank);
      has_an_absent_one = has_an_absent_one || is_first_absent;
      if (is_first_absent ||
          (suspects.size() < most_suspects && taken[ports_.seats_[rank].cohort]++ < most_of_a_cohort))
        suspects.push_back(rank);
    }
  }

  Ports& ports_;
  const Plan& plan_;
  Table<TeamId, Team> teams_;
  std::map<std::pair<Traffic, std::int64_t>, Table<GroupId, TeamId>> ids_;
  std::map<std::vector<Signature>, std::uint32_t> numbers_;
};

Ports::Ports(const FoldedJob& job) : folded(job), seats_(job.job.plan.ranks.size()) {
  for (const Cohort& own : job.cohorts) {
    const CohortId id = ports_.add(ports_of(own));
    for (std::uint32_t member = 0; member < own.ranks.size(); ++member)
      seats_[own.ranks[member]] = {id, member};
  }
  MessagePairer pairer(*this);
  TeamMaker teams(*this);
  for (const CohortId id : cohorts()) {
    note_activity("pairing the calls", index(id), ports_.size());
    TimeLimit::require_time_left();
    for (Port& port : ports_[id].ports) port.is_collective() ? teams.join(id, port) : pairer.pair(id, port);
  }
  teams.finish();
}

}  // namespace rehearse::detail::symmetry
