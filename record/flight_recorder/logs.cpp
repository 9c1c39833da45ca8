#include "record/flight_recorder/logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail::dumps {
namespace {

// "[1, 5, 9]", or without the brackets.
std::vector<Rank> ranks_in(std::string_view text, const Limit& limit, const std::string& owner) {
  std::vector<Rank> ranks;
  std::set<Rank> seen;
  for (std::size_t at = 0; (at = text.find_first_not_of("[], ", at)) != std::string_view::npos;) {
    std::uint64_t rank = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), rank);
    if (error == std::errc() && rank >= limit.most)
      throw InputError(limit.refusal(owner + ": a group's member"));
    if (error != std::errc() || !seen.insert(id_at<Rank>(rank)).second)
      throw InputError(fmt::format("{}: {} is not a list of different ranks", owner, ticked(text)));
    ranks.push_back(id_at<Rank>(rank));
    at = static_cast<std::size_t>(end - text.data());
  }
  return ranks;
}

std::string message_name(Form form, Rank peer, const std::string& group) {
  if (peer == none<Rank>) return fmt::format("{} in group {}", form == Form::send ? "send" : "recv", group);
  return fmt::format("{} {} in group {}", form == Form::send ? "send to" : "recv from", index(peer), group);
}

TaskName logged_name(Form form, std::string operation, std::string label) {
  return {.form = form == Form::collective ? TaskName::Form::collective
                  : form == Form::send     ? TaskName::Form::send
                                           : TaskName::Form::receive,
          .name = std::move(operation),
          .label = std::move(label)};
}

}  // namespace

Logs::Logs(const std::vector<Dump>& all, const Hints& hints, const Limit& rank_limit) {
  if (hints.ranks > rank_limit.most) throw InputError(rank_limit.refusal("--ranks"));
  dumps.items.resize(std::max<std::uint64_t>(hints.ranks, index(all.back().rank) + 1));
  seats_.items.resize(dumps.size());
  find_groups(all, hints, rank_limit);
  if (hints.ranks > 0 && dumps.size() > hints.ranks)
    throw InputError(
        fmt::format("--ranks is {}, but the dumps know of rank {}", hints.ranks, dumps.size() - 1));
  for (const Dump& dump : all) dumps[dump.rank] = &dump;
  for (const Rank rank : dumps.ids()) {
    if (!dumps[rank]) ranks_without_dump.push_back(rank);
  }
  seat_members();
  for (const Dump& dump : all) add_calls(dump);
  for (const Dump& dump : all) add_counts(dump);
  pair_calls(all);
}

// Groups that were split from one parent may share a name, so their members tell them apart.
void Logs::find_groups(const std::vector<Dump>& all, const Hints& hints, const Limit& rank_limit) {
  std::map<std::pair<std::string_view, std::string_view>, GroupId> known;
  std::set<std::string_view> unnamed;
  const auto members_in = [&](std::string_view text, const std::string& owner) {
    std::vector<Member> members;
    for (const Rank rank : ranks_in(text, rank_limit, owner)) {
      members.push_back({rank});
      if (index(rank) >= dumps.size()) dumps.items.resize(index(rank) + 1);
    }
    return members;
  };
  for (const Dump& dump : all) {
    if (unnamed.insert(dump.unnamed_members).second) members_in(dump.unnamed_members, dump.path);
    for (const LoggedGroup& group : dump.groups) {
      const auto hint = hints.groups.find(group.name);
      const bool is_hinted = hint != hints.groups.end();
      const std::string& text = is_hinted ? hint->second : group.members;
      const auto [entry, is_new] = known.try_emplace({group.name, text});
      if (is_new) {
        entry->second = groups.add({.name = group.name,
                                    .description = group.description,
                                    .members = members_in(text, is_hinted ? "--group" : dump.path),
                                    .is_guessed = text.empty()});
      }
      ProcessGroup& process_group = groups[entry->second];
      if (process_group.is_guessed) process_group.members.push_back({dump.rank});
      process_group.follows_device = process_group.follows_device || group.follows_device;
      process_group.has_messages = process_group.has_messages || group.has_messages;
      process_group.is_aligned = process_group.is_aligned && group.is_aligned;
      seats_[dump.rank].add({entry->second});
    }
  }
  for (const auto& hint : hints.groups) {
    if (!known.contains({hint.first, hint.second}))
      throw InputError(fmt::format("--group: no dump has a group named {}", ticked(hint.first)));
  }
}

void Logs::seat_members() {
  std::map<std::pair<GroupId, Rank>, std::uint32_t> positions;
  for (const GroupId id : groups.ids()) {
    ProcessGroup& process_group = groups[id];
    if (process_group.is_guessed && process_group.description == "default_pg") {
      process_group.is_guessed = false;
      process_group.members.clear();
      for (const Rank rank : dumps.ids()) process_group.members.push_back({rank});
    }
    for (std::uint32_t position = 0; position < process_group.members.size(); ++position) {
      Member& member = process_group.members[position];
      member.dump = dumps[member.rank];
      member.knows_issued = member.dump && member.dump->is_whole;
      if (member.dump) positions[{id, member.rank}] = position;
    }
  }
  for (const Rank rank : seats_.ids()) {
    for (Seat& seat : seats_[rank]) {
      const auto position = positions.find({seat.group, rank});
      if (position == positions.end()) {
        throw InputError(fmt::format("{}: by its name this is rank {}, which is not in its group {}",
                                     dumps[rank]->path, index(rank), ticked(groups[seat.group].name)));
      }
      seat.position = position->second;
    }
  }
}

void Logs::add_calls(const Dump& dump) {
  for (const LoggedCall& call : dump.calls) {
    const Seat seat = seats_[dump.rank][call.group];
    Member& member = groups[seat.group].members[seat.position];
    if (call.form == Form::collective) {
      // Counting starts again when a job makes its groups anew, and only the last life can be stuck.
      if (member.first_collective && call.sequence <= member.last_collective)
        member = {.rank = member.rank, .dump = &dump};
      if (!member.first_collective) member.first_collective = &call;
      member.last_collective = call.sequence;
      if (call.state == CallState::completed) member.completed = call.sequence;
    } else if (dump.origins[call.origin].is_of_hook) {
      continue;  // Its number may be in another count than those of the collectives.
    }
    member.knows_issued = true;
    member.issued = std::max(member.issued, call.sequence);
  }
}

// Under gloo, or beside messages, the backend's counts are not those of the collectives.
void Logs::add_counts(const Dump& dump) {
  for (const LocalGroupId id : dump.groups.ids()) {
    const Seat seat = seats_[dump.rank][id];
    const LoggedGroup& group = dump.groups[id];
    ProcessGroup& process_group = groups[seat.group];
    if (!process_group.follows_device || process_group.has_messages || !group.enqueued || !group.completed)
      continue;
    Member& member = process_group.members[seat.position];
    member.issued = std::max(member.issued, *group.enqueued);
    member.completed = std::max(member.completed, *group.completed);
    member.knows_issued = true;
  }
}

// A collective has its position from its number, so that logs that start at different calls still pair.
void Logs::pair_calls(const std::vector<Dump>& all) {
  first_parties_.push_back(0);
  for (const Dump* dump : dumps)
    first_parties_.push_back(first_parties_.back() + (dump ? dump->calls.size() : 0));
  std::vector<Meetings::Stretch> stretches;
  Meetings::Stretch& parties = stretches.emplace_back(IdRange<PartyId>{0, first_parties_.back()});
  // The numbers may lie far apart, and positions must not.
  Table<GroupId, std::unordered_map<std::int64_t, std::uint32_t>> positions(groups.size());
  for (const Dump& dump : all) {
    for (const LoggedCall& call : dump.calls) {
      const Sighting own{&dump, &call};
      const GroupId group = group_id_of(own);
      const ChannelId channel{index(group)};
      if (call.form == Form::collective) {
        if (&call < member_of(own).first_collective) continue;
        const auto next = static_cast<std::uint32_t>(positions[group].size());
        parties.add_at(party_of(own), {channel},
                       positions[group].try_emplace(call.sequence, next).first->second);
      } else if (const Rank peer = peer_of(own);
                 peer != none<Rank> && (pairs_from_start(own) || looks_open(own))) {
        const bool sends = call.form == Form::send;
        parties.add(party_of(own), {channel, sends ? dump.rank : peer, sends ? peer : dump.rank}, dump.rank,
                    !sends);
      }
    }
  }
  meetings_ = Meetings(std::move(stretches));
}

bool Logs::looks_open(Sighting sighting) const {
  return sighting.call->state <
         (group_of(sighting).follows_device ? CallState::completed : CallState::retired);
}

const Member& Logs::member_of(Sighting sighting) const {
  const Seat seat = seats_[sighting.rank()][sighting.call->group];
  return groups[seat.group].members[seat.position];
}

Rank Logs::peer_of(Sighting sighting) const {
  const std::vector<Member>& members = group_of(sighting).members;
  if (sighting.call->peer < members.size()) return members[sighting.call->peer].rank;
  if (!sighting.origin().is_of_hook || members.size() != 2) return none<Rank>;
  return members[members[0].rank == sighting.rank() ? 1 : 0].rank;
}

std::size_t Logs::unseen_members_of(const ProcessGroup& group) const {
  return group.is_guessed ? ranks_without_dump.size()
                          : std::ranges::count(group.members, nullptr, &Member::dump);
}

bool Logs::pairs_from_start(Sighting message) const {
  const Dump* other = dumps[peer_of(message)];
  return message.dump->is_whole && other && other->is_whole;
}

std::vector<Sighting> Logs::calls_in(MeetingId meeting) const {
  std::vector<Sighting> calls;
  calls.reserve(meetings_.members_of(meeting).size());
  for (const PartyId party : meetings_.members_of(meeting)) {
    const auto first = std::ranges::upper_bound(first_parties_, std::size_t{index(party)}) - 1;
    const auto rank = id_at<Rank>(static_cast<std::size_t>(first - first_parties_.begin()));
    calls.push_back(sighting_of({rank, static_cast<std::uint32_t>(index(party) - *first)}));
  }
  return calls;
}

Sighting Logs::sighting_of(const Subject& subject) const {
  return {dumps[subject.rank], &dumps[subject.rank]->calls[subject.task]};
}

std::string Logs::name(Sighting sighting) const {
  const LoggedCall& call = *sighting.call;
  const std::string& group = group_of(sighting).name;
  if (call.form != Form::collective) return message_name(call.form, peer_of(sighting), group);
  return fmt::format("{} #{} in group {}", sighting.origin().operation, call.sequence, group);
}

causes::LoggedMention Logs::mention(Sighting sighting) const {
  const std::string& description = group_of(sighting).description;
  return {{{sighting.rank(), sighting.position()},
           logged_name(sighting.call->form, sighting.origin().operation, name(sighting)),
           place_of(sighting)},
          description == "undefined" ? "" : description,
          sighting.origin().stack};
}

Mention Logs::missing_answer(Sighting sighting, Rank rank) const {
  if (sighting.call->form == Form::collective)
    return {{rank}, logged_name(Form::collective, "", name(sighting))};
  const Form form = sighting.call->form == Form::send ? Form::receive : Form::send;
  return {{rank}, logged_name(form, "", message_name(form, sighting.rank(), group_of(sighting).name))};
}

Place place_of(Sighting sighting) {
  const std::vector<causes::StackFrame>& stack = sighting.origin().stack;
  if (stack.empty()) return {std::make_shared<const Source>(sighting.dump->path, "")};
  return {std::make_shared<const Source>(stack[0].file, ""), {stack[0].line, 1}};
}

}  // namespace rehearse::detail::dumps
