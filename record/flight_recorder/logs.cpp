#include "record/flight_recorder/logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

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

}  // namespace

const LoggedCall* Member::find(std::int64_t sequence) const {
  const auto found = std::ranges::lower_bound(collectives, sequence, {}, &LoggedCall::sequence);
  return found != collectives.end() && (*found)->sequence == sequence ? *found : nullptr;
}

Logs::Logs(const std::vector<Dump>& all, const Hints& hints, const Limit& rank_limit) {
  if (hints.ranks > rank_limit.most) throw InputError(rank_limit.refusal("--ranks"));
  dumps.items.resize(std::max<std::uint64_t>(hints.ranks, index(all.back().rank) + 1));
  seats_.items.resize(dumps.size());
  find_groups(all, hints, rank_limit);
  if (hints.ranks > 0 && dumps.size() > hints.ranks)
    throw InputError(
        fmt::format("--ranks is {}, but the dumps know of rank {}", hints.ranks, dumps.size() - 1));
  for (const Dump& dump : all) dumps[dump.rank] = &dump;
  seat_members();
  for (const Dump& dump : all) add_calls(dump);
  for (const Dump& dump : all) add_counts(dump);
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
    ProcessGroup& process_group = groups[seat.group];
    Member& member = process_group.members[seat.position];
    member.knows_issued = true;
    if (call.form == Form::collective) {
      // Counting starts again when a job makes its groups anew, and only the last life can be stuck.
      if (!member.collectives.empty() && call.sequence <= member.collectives.back()->sequence)
        member = {.rank = member.rank, .dump = &dump, .knows_issued = true};
      member.collectives.push_back(&call);
      if (call.state == CallState::completed) member.completed = call.sequence;
    } else if (const Rank peer = peer_of({&dump, &call}); peer != none<Rank>) {
      (call.form == Form::send ? process_group.links[{dump.rank, peer}].sends
                               : process_group.links[{peer, dump.rank}].receives)
          .push_back({&dump, &call});
    }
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

const Member& Logs::member_of(Sighting sighting) const {
  const Seat seat = seats_[sighting.rank()][sighting.call->group];
  return groups[seat.group].members[seat.position];
}

Rank Logs::peer_of(Sighting sighting) const {
  const ProcessGroup& process_group = groups[group_of(sighting)];
  return sighting.call->peer < process_group.members.size() ? process_group.members[sighting.call->peer].rank
                                                            : none<Rank>;
}

std::vector<Rank> Logs::ranks_without_dump() const {
  std::vector<Rank> ranks;
  for (const Rank rank : dumps.ids()) {
    if (!dumps[rank]) ranks.push_back(rank);
  }
  return ranks;
}

std::string Logs::name(Sighting sighting) const {
  const LoggedCall& call = *sighting.call;
  const std::string& group = groups[group_of(sighting)].name;
  if (call.form == Form::collective)
    return fmt::format("{} #{} in group {}", sighting.origin().operation, call.sequence, group);
  const Rank peer = peer_of(sighting);
  return fmt::format("{} {} in group {}", call.form == Form::send ? "send to" : "recv from",
                     peer == none<Rank> ? "any rank" : std::to_string(index(peer)), group);
}

std::string Logs::mention(Sighting sighting) const {
  const std::string& description = groups[group_of(sighting)].description;
  const bool says_nothing = description.empty() || description == "undefined";
  return ticked(name(sighting)) + (says_nothing ? "" : fmt::format(" ({})", description.substr(0, 60)));
}

bool needs_every_member(const Origin& origin) {
  return std::ranges::any_of(
      std::array{"all_", "allreduce", "reduce_scatter", "barrier"},
      [&](const char* part) { return origin.operation.find(part) != std::string::npos; });
}

Label label_at(Sighting sighting, std::string text) {
  const std::vector<Frame>& stack = sighting.origin().stack;
  const Place place = stack.empty()
                          ? Place{std::make_shared<const Source>(sighting.dump->path, "")}
                          : Place{std::make_shared<const Source>(stack[0].file, ""), {stack[0].line, 1}};
  const auto position = static_cast<std::uint32_t>(sighting.call - sighting.dump->calls.data());
  return {place, std::move(text), {sighting.rank(), position}};
}

void show_stack(Diagnosis& finding, Sighting sighting, std::string text) {
  finding.labels.push_back(label_at(sighting, std::move(text)));
  std::string frames;
  for (const Frame& frame : sighting.origin().stack)
    frames +=
        fmt::format("{}{}:{} in {}", frames.empty() ? "" : ", from ", frame.file, frame.line, frame.function);
  if (!frames.empty())
    finding.notes.push_back(fmt::format("rank {}'s stack: {}", index(sighting.rank()), frames));
}

}  // namespace rehearse::detail::dumps
