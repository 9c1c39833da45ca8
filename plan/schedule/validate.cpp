#include "plan/schedule/validate.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "plan/schedule/faults.h"

namespace rehearse::detail {
namespace {

// Actions are known by their addresses, which within one row are in the order of execution.
class Validator {
 public:
  explicit Validator(const Schedule& schedule)
      : schedule_(schedule), faults_(schedule), firsts_(schedule), stages_(schedule.owners.size()) {}

  std::vector<Finding> run() && {
    for (const Row& row : schedule_.rows) {
      for (const Action& action : row) record(action);
    }
    for (const Stage stage : stages_.ids()) {
      for (std::uint32_t microbatch = 0; microbatch < schedule_.microbatches; ++microbatch) {
        check_presence(stage, microbatch);
      }
      // Dividing by 1 changes nothing, wherever it stands.
      if (schedule_.microbatches > 1) check_reductions(stage);
    }
    for (const Row& row : schedule_.rows) {
      const Action* cell = nullptr;
      for (const Action& action : row) {
        if (!action.overlaps_previous) cell = &action;
        check_weights(action);
        if (is_compute(action.verb) && first(action, action.verb) == &action) check_order(action, cell);
        // A SEND_F looks the output up even if there is no stage to send it to.
        if (action.verb == Verb::send_forward || (is_send(action.verb) && action.stage != Stage{0})) {
          check_send(action);
        }
      }
    }
    check_loss_order();
    return std::move(faults_).findings();
  }

 private:
  using Rule = causes::BrokenRule::Rule;
  using enum causes::BrokenRule::Rule;

  struct StageUses {
    const Action* first = nullptr;
    const Action* first_weight_gradient = nullptr;
    const Action* last_weight_gradient = nullptr;
    std::vector<const Action*> reductions;
    const Action* first_unshard = nullptr;
    const Action* reshard_in_force = nullptr;  // While the rows are walked.
  };

  // The first action with this verb for the stage and micro-batch of `like`, or null.
  const Action*& first(const Action& like, Verb verb) {
    return firsts_.at(like.stage, like.microbatch)[index(verb)];
  }
  // The F, or else the B or I.
  const Action* pass(const Action& like, bool forward) {
    if (forward) return first(like, Verb::forward);
    const Action* whole = first(like, Verb::backward);
    return whole ? whole : first(like, Verb::input_gradient);
  }

  void record(const Action& action) {
    StageUses& uses = stages_[action.stage];
    if (!uses.first) uses.first = &action;
    if (action.verb == Verb::reduce_grad) uses.reductions.push_back(&action);
    if (action.verb == Verb::unshard && !uses.first_unshard) uses.first_unshard = &action;
    if (!has_microbatch(action.verb)) return;
    if (action.microbatch >= schedule_.microbatches) {
      faults_.add({.rule = out_of_range, .action = action, .number = schedule_.microbatches});
      return;
    }
    if (!is_compute(action.verb) && !check_peer(action)) return;
    if (const Action* earlier = first(action, action.verb)) {
      faults_.add({is_harmless_again(action) ? recomputed : repeated, action, *earlier});
      return;
    }
    first(action, action.verb) = &action;
    if (!makes_weight_gradient(action.verb)) return;
    if (!uses.first_weight_gradient) uses.first_weight_gradient = &action;
    uses.last_weight_gradient = &action;
  }

  // A second forward is harmless unless it adds a loss, needs a second message or implies one.
  bool is_harmless_again(const Action& action) const {
    return action.verb == Verb::forward && action.stage != schedule_.last_stage() &&
           !schedule_.is_remote(action, schedule_.producer_of(action)) &&
           !(schedule_.is_compute_only && schedule_.is_remote(action, schedule_.consumer_of(action)));
  }

  // Returns whether the transfer has a peer on another rank.
  bool check_peer(const Action& transfer) {
    const bool sends = is_send(transfer.verb);
    const Stage peer = sends ? schedule_.consumer_of(transfer) : schedule_.producer_of(transfer);
    if (schedule_.is_remote(transfer, peer)) return true;
    if (peer != none<Stage>) {
      faults_.add({.rule = own_rank, .action = transfer, .number = index(peer)});
      return false;
    }

    faults_.add({sends ? no_receiver : no_sender, transfer});
    return false;
  }

  void check_presence(Stage stage, std::uint32_t microbatch) {
    const Action forward{stage, Verb::forward, microbatch};
    const Action backward{stage, Verb::backward, microbatch};
    const Action* whole = first(forward, Verb::backward);
    const Action* input = first(forward, Verb::input_gradient);
    const Action* weight = first(forward, Verb::weight_gradient);
    const Action* half = input ? input : weight;
    require(missing_compute, forward, Verb::forward, pass(forward, false));
    if (whole && half) {
      faults_.add({mixed_backward, *half, *whole});
    } else if (half) {
      require(missing_compute, backward, input ? Verb::weight_gradient : Verb::input_gradient, half);
    } else {
      require(missing_compute, backward, Verb::backward, pass(forward, true));
    }
    if (schedule_.is_compute_only) return;
    for (const Action& compute : {forward, backward}) {
      const Action* written = pass(compute, goes_forward(compute.verb));
      if (schedule_.is_remote(compute, schedule_.producer_of(compute))) {
        require(missing_transfer, compute, receive_for(compute.verb), written);
      }
      if (schedule_.is_remote(compute, schedule_.consumer_of(compute))) {
        require(missing_transfer, compute, send_for(compute.verb), written);
      }
    }
  }

  // What is missing has no cell, so the label goes on a related one, or else on the stage's first.
  void require(Rule rule, const Action& like, Verb verb, const Action* related) {
    if (!first(like, verb)) report_missing(rule, {like.stage, verb, like.microbatch}, related);
  }
  void report_missing(Rule rule, Action missing, const Action* related) {
    const Action* shown = related ? related : stages_[missing.stage].first;
    ENSURE(shown != nullptr);
    missing.location = shown->location;
    faults_.add({rule, missing, related ? std::optional(*related) : std::nullopt,
                 index(schedule_.owners[missing.stage])});
  }

  void check_reductions(Stage stage) {
    const StageUses& uses = stages_[stage];
    const Action* last = uses.last_weight_gradient;
    if (schedule_.is_compute_only || !last) return;
    if (uses.reductions.empty()) report_missing(missing_reduction, {stage, Verb::reduce_grad}, last);
    const Action* in_place = nullptr;
    for (const Action* reduction : uses.reductions) {
      // Before the first gradient there is nothing to divide, so only the lack of a later one is a fault.
      if (reduction < uses.first_weight_gradient && reduction != uses.reductions.back()) continue;
      if (reduction < last) {
        faults_.add({early_reduction, *reduction, *last});
      } else if (const Action* earlier = std::exchange(in_place, reduction)) {
        faults_.add({repeated_reduction, *reduction, *earlier});
      }
    }
  }

  // A stage with neither UNSHARD nor RESHARD is taken to be without FSDP.
  void check_weights(const Action& action) {
    StageUses& uses = stages_[action.stage];
    if (action.verb == Verb::unshard) uses.reshard_in_force = nullptr;
    if (action.verb == Verb::reshard) uses.reshard_in_force = &action;
    if (!is_compute(action.verb)) return;
    if (uses.reshard_in_force) {
      faults_.add({resharded, action, *uses.reshard_in_force});
    } else {
      check_after(not_yet_unsharded, action, uses.first_unshard);
    }
  }

  // `cell` is the first action of the cell that holds `action`.
  void check_order(const Action& action, const Action* cell) {
    if (action.verb == Verb::weight_gradient) {
      return check_after(too_early, action, first(action, Verb::input_gradient));
    }
    if (action.verb != Verb::forward) check_after(too_early, action, first(action, Verb::forward));
    const Stage producer = schedule_.producer_of(action);
    if (!schedule_.is_local(action, producer)) {
      return check_after(too_early, action, first(action, receive_for(action.verb)));
    }
    const Action* needed = pass({producer, action.verb, action.microbatch}, goes_forward(action.verb));
    check_after(schedule_.is_compute_only ? too_early : before_neighbour, action, needed);
    if (schedule_.is_compute_only && needed && needed >= cell && needed < &action) {
      faults_.add({feeds_itself, action, *needed});
    }
  }

  void check_send(const Action& send) {
    check_after(too_early, send, pass(send, goes_forward(send.verb)));
    const Action* backward = pass(send, false);
    if (send.verb == Verb::send_forward && backward && backward < &send) {
      faults_.add({output_dropped, send, *backward});
    }
  }

  // If `needed` is missing altogether, that has been reported.
  void check_after(Rule rule, const Action& action, const Action* needed) {
    if (!needed || needed < &action) return;
    faults_.add({rule, action, *needed});
  }

  void check_loss_order() {
    const Action* previous = nullptr;
    for (std::uint32_t microbatch = 0; microbatch < schedule_.microbatches; ++microbatch) {
      const Action* forward = pass({schedule_.last_stage(), Verb::forward, microbatch}, true);
      if (!forward) continue;
      if (previous && forward < previous) {
        faults_.add({loss_order, *forward, *previous});
      }
      previous = forward;
    }
  }

  const Schedule& schedule_;
  ScheduleFaults faults_;
  StageGrid<std::array<const Action*, index(Verb::receive_backward) + 1>> firsts_;
  Table<Stage, StageUses> stages_;
};

}  // namespace

std::vector<Finding> validate(const Schedule& schedule) { return Validator(schedule).run(); }

}  // namespace rehearse::detail
