#include "record/log/mpi/rivals.h"

#include <algorithm>

namespace rehearse::detail::call_log::mpi {
namespace {

class RivalSearch {
 public:
  RivalSearch(const Execution& execution, const Causality& causality, const Plan& plan, const Choice& choice)
      : execution_(execution),
        causality_(causality),
        plan_(plan),
        choice_(choice),
        given_(choice.answer.value()),
        decision_(decision_of(execution, causality, choice)) {}

  Rivals run(bool may_leave) && {
    for (position_ = 0; position_ < choice_.questions.size(); ++position_) {
      const Question& question = choice_.questions[position_];
      for (const Offer& offer : question.offers) try_offer(offer);
      if (!question.probe) try_requests(question);
    }
    if (can_be_nothing(may_leave) && !given_.is_nothing)
      rivals_.all.push_back({{.is_nothing = true}, may_leave});
    return std::move(rivals_);
  }

 private:
  bool can_be_nothing(bool may_leave) const {
    if (choice_.form != Choice::Form::receive)
      return choice_.form == Choice::Form::polls && (may_leave || !choice_.loop);
    const TaskId cancel = execution_.calls[choice_.next_call].cancel;
    return cancel != none<TaskId> &&
           is_independent({causality_.moment_of(choice_.rank, cancel, Phase::start)});
  }

  bool is_independent(const std::vector<Node>& needs) const {
    return std::ranges::all_of(needs, [&](Node node) { return causality_.happens(node); }) &&
           !causality_.leads_to(decision_, needs);
  }

  void try_offer(const Offer& offer) {
    const Request& send = execution_.calls[offer.send];
    const Answer answer{
        .position = position_,
        .source = static_cast<std::uint32_t>(plan_.groups[send.filter.group].members.position_of(send.rank))};
    if (answer != given_ && is_independent(causality_.needs_of(offer))) add(answer, offer.send);
  }

  bool could_be_complete(CallId call) const {
    const Request& request = execution_.calls[call];
    std::vector<Node> needs{is_taker(request) ? causality_.match_of(call) : causality_.finish_of(call)};
    if (is_taker(request) && request.partner != none<CallId>)
      needs.push_back(causality_.start_of(request.partner));
    return is_independent(needs);
  }

  void try_requests(const Question& question) {
    constexpr std::size_t most_in_sets = 8;
    const std::vector<CallId>& requests = question.requests;
    if (question.quorum == Quorum::all) {
      const Answer answer{.position = position_};
      if (answer != given_ &&
          std::ranges::all_of(requests, [&](CallId call) { return could_be_complete(call); }))
        add(answer, requests[0]);
      return;
    }
    std::vector<std::uint32_t> ready;
    for (std::uint32_t i = 0; i < requests.size(); ++i) {
      if (could_be_complete(requests[i])) ready.push_back(i);
    }
    const auto add_set = [&](std::vector<std::uint32_t> positions) {
      const CallId first = requests[positions[0]];
      if (const Answer answer{.position = position_, .positions = std::move(positions)}; answer != given_)
        add(answer, first);
    };
    if (question.quorum == Quorum::any || ready.size() > most_in_sets) {
      for (const std::uint32_t one : ready) add_set({one});
      if (question.quorum == Quorum::any) return;
      rivals_.is_whole = false;
      return add_set(ready);
    }
    for (std::uint32_t set = 1; set < 1U << ready.size(); ++set) {
      std::vector<std::uint32_t> positions;
      for (std::size_t i = 0; i < ready.size(); ++i) {
        if ((set >> i & 1U) != 0) positions.push_back(ready[i]);
      }
      add_set(std::move(positions));
    }
  }

  void add(const Answer& answer, CallId partner) {
    const bool is_in_endless_loop = choice_.loop && position_ >= *choice_.loop && !given_.is_nothing;
    rivals_.all.push_back({answer, is_in_endless_loop, execution_.calls[partner].origin.stack});
  }

  const Execution& execution_;
  const Causality& causality_;
  const Plan& plan_;
  const Choice& choice_;
  const Answer& given_;
  Node decision_;
  std::uint32_t position_ = 0;
  Rivals rivals_;
};

}  // namespace

Node decision_of(const Execution& execution, const Causality& causality, const Choice& choice) {
  if (choice.form != Choice::Form::receive)
    return causality.moment_of(choice.rank, choice.reached, Phase::finish);
  const Request& receive = execution.calls[choice.next_call];
  return receive.fate == Request::Fate::cancelled
             ? causality.moment_of(choice.rank, receive.cancel, Phase::finish)
             : causality.match_of(choice.next_call);
}

std::vector<bool> independent_of(Node decision, const Execution& execution, const Causality& causality,
                                 const std::vector<ChoiceId>& choices) {
  const Table<Node, bool> future = causality.future_of(decision);
  std::vector<bool> independent;
  for (const ChoiceId id : choices) {
    const Choice& choice = execution.choices[id];
    // Its answer may need what follows, too. And a receive from one source is a choice only if it is
    // cancelled.
    const bool is_by_cancel =
        choice.form == Choice::Form::receive && execution.calls[choice.next_call].filter.peer != none<Rank>;
    const Node last = causality.end_of(choice);
    independent.push_back(
        causality.happens(last) && !future[last] &&
        !(is_by_cancel &&
          future[causality.moment_of(choice.rank, execution.calls[choice.next_call].cancel, Phase::finish)]));
  }
  return independent;
}

Rivals rivals_of(const Execution& execution, const Causality& causality, const Plan& plan,
                 const Choice& choice, bool may_leave) {
  return RivalSearch(execution, causality, plan, choice).run(may_leave);
}

}  // namespace rehearse::detail::call_log::mpi
