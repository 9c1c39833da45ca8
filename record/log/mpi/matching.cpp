#include "record/log/mpi/matching.h"

#include <algorithm>
#include <map>
#include <span>

namespace rehearse::detail::call_log::mpi {
namespace {

// Goes through one rank's receives in the order in which it has posted them.
class Matcher {
 public:
  Matcher(Execution& execution, Rank rank, std::span<const CallId> sends)
      : execution_(execution), rank_(rank) {
    for (const CallId send : sends) {
      const Request& own = execution.calls[send];
      Line& all = lines_[own.filter.group][any_tag][own.rank];
      execution.predecessors[send] = all.sends.empty() ? none<CallId> : all.sends.back();
      all.sends.push_back(send);
      lines_[own.filter.group][own.filter.tag][own.rank].sends.push_back(send);
      ++surplus_[{own.filter.group, own.rank}];
    }
    for (const CallId call : execution.calls_of(rank)) {
      const Request& own = execution.calls[call];
      if (own.form == Request::Form::receive && own.fate != Request::Fate::cancelled)
        --surplus_[{own.filter.group, source_of(own)}];
    }
  }

  // `choices` ascend by the call that follows them.
  void run(std::span<const ChoiceId> choices) {
    const auto make_offers_before = [&](CallId call) {
      for (; !choices.empty() && execution_.choices[choices[0]].next_call <= call;
           choices = choices.subspan(1)) {
        for (Question& question : execution_.choices[choices[0]].questions) {
          if (question.probe) question.offers = offers_to(*question.probe);
        }
      }
    };
    for (const CallId call : execution_.calls_of(rank_)) {
      make_offers_before(call);
      if (is_taker(execution_.calls[call])) match(call);
    }
    make_offers_before(none<CallId>);
  }

 private:
  // One sender's messages with one tag, or with any.
  struct Line {
    std::vector<CallId> sends;
    std::size_t first_unmatched = 0;
  };

  static Rank source_of(const Request& receive) {
    return receive.filter.peer != none<Rank> ? receive.filter.peer : receive.source;
  }

  void match(CallId call) {
    Request& receive = execution_.calls[call];
    const bool consumes = receive.form == Request::Form::receive;
    if (const std::optional<Offer> offer = offer_taken_by(receive)) {
      execution_.taken[call] = *offer;
      receive.partner = offer->send;
      Request& send = execution_.calls[offer->send];
      if (consumes) send.partner = call;
      send.probes += consumes ? 0 : 1;
    }
    if (!consumes) return;
    execution_.predecessors[call] =
        std::exchange(latest_.try_emplace(receive.filter, none<CallId>).first->second, call);
  }

  std::optional<Offer> offer_taken_by(Request& receive) {
    if (receive.fate == Request::Fate::cancelled) return std::nullopt;
    for (const Offer& offer : offers_to({receive.filter.group, source_of(receive), receive.filter.tag})) {
      if (source_of(receive) != none<Rank>) return offer;
      // The rank ended before it knew. Some message that no other receive has had would have come.
      std::int64_t& spare = surplus_[{receive.filter.group, execution_.calls[offer.send].rank}];
      if (spare <= 0) continue;
      spare -= receive.form == Request::Form::receive ? 1 : 0;
      receive.is_guessed = true;
      return offer;
    }
    return std::nullopt;
  }

  std::vector<Offer> offers_to(const Filter& filter) {
    std::map<Rank, Line>& lines = lines_[filter.group][filter.tag];
    auto [line, last] =
        filter.peer == none<Rank> ? std::pair(lines.begin(), lines.end()) : lines.equal_range(filter.peer);
    std::vector<Offer> offers;
    while (line != last) {
      auto& [sends, first] = line->second;
      while (first < sends.size() && execution_.calls[sends[first]].partner != none<CallId>) ++first;
      if (first < sends.size()) offers.push_back(offer_of(sends[first], filter));
      line = first < sends.size() ? std::next(line) : lines.erase(line);
    }
    return offers;
  }

  Offer offer_of(CallId send, const Filter& filter) const {
    const Request& own = execution_.calls[send];
    const auto latest = [&](Rank source, std::uint32_t tag) {
      const auto found = latest_.find({filter.group, source, tag});
      return found == latest_.end() ? none<CallId> : found->second;
    };
    return {send,
            {latest(own.rank, own.filter.tag), latest(own.rank, any_tag), latest(none<Rank>, own.filter.tag),
             latest(none<Rank>, any_tag)},
            filter.tag == any_tag};
  }

  Execution& execution_;
  Rank rank_;
  std::map<GroupId, std::map<std::uint32_t, std::map<Rank, Line>>> lines_;  // By group, tag and sender.
  std::map<std::pair<GroupId, Rank>, std::int64_t> surplus_;  // Messages that no receive is known to get.
  std::map<Filter, CallId> latest_;                           // Receives.
};

void answer_receive(Choice& choice, const Execution& execution, const Declarations& declared) {
  const Request& receive = execution.calls[choice.next_call];
  if (receive.fate == Request::Fate::cancelled) {
    choice.answer = {.is_nothing = true};
  } else if (receive.partner != none<CallId> && !receive.is_guessed) {
    choice.answer = {.source = position_in(declared.groups()[receive.filter.group],
                                           execution.calls[receive.partner].rank)};
  }
}

}  // namespace

std::uint32_t position_in(const JobGroup& group, Rank rank) {
  if (index(rank) < group.members.size() && group.members[index(rank)] == rank) return index(rank);
  return static_cast<std::uint32_t>(std::ranges::find(group.members, rank) - group.members.begin());
}

void match_messages(Execution& execution, const Declarations& declared) {
  execution.taken = Table<CallId, Offer>(execution.calls.size());
  execution.predecessors = Table<CallId, CallId>(execution.calls.size(), none<CallId>);
  const Lists<Rank, CallId> sends(execution.ranks.size(), [&](const auto& add) {
    for (const CallId call : execution.calls.ids()) {
      if (execution.calls[call].form == Request::Form::send) add(execution.calls[call].filter.peer, call);
    }
  });
  Table<Rank, std::vector<ChoiceId>> choices(execution.ranks.size());
  for (const ChoiceId choice : execution.choices.ids())
    choices[execution.choices[choice].rank].push_back(choice);
  for (const Rank rank : execution.ranks.ids()) {
    std::ranges::stable_sort(choices[rank], {},
                             [&](ChoiceId choice) { return execution.choices[choice].next_call; });
    Matcher(execution, rank, sends[rank]).run(choices[rank]);
  }
  for (Choice& choice : execution.choices) {
    if (choice.form == Choice::Form::receive) answer_receive(choice, execution, declared);
  }
}

}  // namespace rehearse::detail::call_log::mpi
