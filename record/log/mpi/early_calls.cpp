#include "record/log/mpi/early_calls.h"

#include <algorithm>

namespace rehearse::detail::call_log::mpi {
namespace {

// Lets all happen that can without buffering.
class UnbufferedRun {
 public:
  UnbufferedRun(const Execution& execution, const Causality& causality)
      : execution_(execution),
        causality_(causality),
        is_done_(causality.size()),
        missing_(causality.size()),
        held_(causality.size(),
              [&](const auto& add) {
                for (const CallId call : execution.calls.ids()) {
                  if (const Node awaited = causality.rendezvous_of(call); awaited != none<Node>)
                    add(awaited, call);
                }
              }),
        reached_(causality.size(),
                 [&](const auto& add) {
                   for (const ChoiceId choice : execution.choices.ids())
                     add(beginning_of(execution.choices[choice]), choice);
                 }),
        holder_(causality.size(), none<CallId>) {
    for (const Node node : missing_.ids()) {
      missing_[node] += static_cast<std::uint32_t>(causality.before(node).size());
      for (const CallId call : held_[node]) {
        ++missing_[causality.finish_of(call)];
        holder_[causality.finish_of(call)] = call;
      }
    }
    for (const Node node : missing_.ids()) {
      if (missing_[node] == 0) finish(node);
    }
  }

  std::vector<CallId> run() && {
    for (;;) {
      spread();
      std::erase_if(open_, [&](ChoiceId id) { return is_answered(execution_.choices[id]); });
      const auto free =
          std::ranges::find_if(open_, [&](ChoiceId id) { return could_go_on(execution_.choices[id]); });
      if (free == open_.end()) break;
      const Choice& choice = execution_.choices[*free];
      open_.erase(free);
      if (has_answer(choice)) {
        force({causality_.end_of(choice)});
      } else {
        force_all();
      }
    }
    std::ranges::sort(early_);
    return std::move(early_);
  }

 private:
  Node beginning_of(const Choice& choice) const {
    return choice.form == Choice::Form::receive
               ? causality_.start_of(choice.next_call)
               : causality_.moment_of(choice.rank, choice.reached, Phase::finish);
  }

  bool has_answer(const Choice& choice) const {
    return (choice.answer || choice.form == Choice::Form::receive) &&
           causality_.happens(causality_.end_of(choice));
  }
  bool is_answered(const Choice& choice) const {
    return has_answer(choice) && is_done_[causality_.end_of(choice)];
  }

  // Whether MPI could give it some answer now.
  bool could_go_on(const Choice& choice) const {
    if (choice.form == Choice::Form::polls && !choice.loop) return true;
    if (choice.form == Choice::Form::receive) {
      const TaskId cancel = execution_.calls[choice.next_call].cancel;
      if (cancel != none<TaskId> && is_done_[causality_.moment_of(choice.rank, cancel, Phase::finish)])
        return true;
    }
    const auto is_complete = [&](CallId call) -> bool {
      return is_done_[causality_.finish_of(call)] && is_real(call);
    };
    return std::ranges::any_of(choice.questions, [&](const Question& question) {
      if (question.probe)
        return std::ranges::any_of(question.offers, [&](const Offer& offer) -> bool {
          return is_done_[causality_.start_of(offer.send)];
        });
      return question.quorum == Quorum::all ? std::ranges::all_of(question.requests, is_complete)
                                            : std::ranges::any_of(question.requests, is_complete);
    });
  }

  // A receive that never gets a message is only a mark in the plan, which finishes at once.
  bool is_real(CallId call) const {
    return !is_taker(execution_.calls[call]) || is_done_[causality_.match_of(call)];
  }

  void finish(Node node) {
    is_done_[node] = true;
    fresh_.push_back(node);
  }

  void spread() {
    const auto release = [&](Node node) {
      if (--missing_[node] == 0 && !is_done_[node]) finish(node);
    };
    while (!fresh_.empty()) {
      const Node node = fresh_.back();
      fresh_.pop_back();
      for (const Node later : causality_.after(node)) release(later);
      for (const CallId call : held_[node]) release(causality_.finish_of(call));
      open_.insert(open_.end(), reached_[node].begin(), reached_[node].end());
    }
  }

  // Makes these happen, with all that they need.
  void force(std::vector<Node> needed) {
    while (!needed.empty()) {
      const Node node = needed.back();
      needed.pop_back();
      if (is_done_[node]) continue;
      finish(node);
      needed.insert(needed.end(), causality_.before(node).begin(), causality_.before(node).end());
    }
    for (const Node node : fresh_) {
      if (holder_[node] != none<CallId> && !is_done_[causality_.rendezvous_of(holder_[node])])
        early_.push_back(holder_[node]);
    }
  }

  // The choice was still open when the run ended, so only that end can be a hang.
  void force_all() {
    std::vector<Node> all;
    for (const Node node : is_done_.ids()) {
      if (causality_.happens(node)) all.push_back(node);
    }
    force(std::move(all));
  }

  const Execution& execution_;
  const Causality& causality_;
  Table<Node, bool> is_done_;
  Table<Node, std::uint32_t> missing_;
  Lists<Node, CallId> held_;  // The calls whose rendezvous a node is.
  Lists<Node, ChoiceId> reached_;
  Table<Node, CallId> holder_;  // The call whose finish a node is, if that has a rendezvous.
  std::vector<Node> fresh_;
  std::vector<ChoiceId> open_;
  std::vector<CallId> early_;
};

}  // namespace

std::vector<CallId> find_early_calls(const Execution& execution, const Causality& causality) {
  return UnbufferedRun(execution, causality).run();
}

}  // namespace rehearse::detail::call_log::mpi
