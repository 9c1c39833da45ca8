#include "plan/schedule/validate.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "plan/schedule/faults.h"

namespace rehearse::detail {
namespace {

constexpr ScheduleRule out_of_range{
    "the file does not state its number of micro-batches, so this is the one that fits most cells",
    "correct the number, or give every stage that micro-batch"};
constexpr ScheduleRule repeated{
    "PyTorch loads this, and then raises an error, hangs or computes wrong values", "remove one of the two"};
constexpr ScheduleRule recomputed{"PyTorch computes the same output again, which only costs time",
                                  "remove one of the two", Severity::warning};
constexpr ScheduleRule missing_compute{
    "every stage needs an F, and a B or an I and a W, for every micro-batch", "add it to that rank's row"};
constexpr ScheduleRule missing_transfer{
    "a file with any cell other than F, B, I and W runs as written, so it must hold every SEND and RECV",
    "add it, or keep only the F, B, I and W cells and let PyTorch add the rest"};
constexpr ScheduleRule mixed_backward{"B is the whole backward, and I and W are its two halves",
                                      "keep either the B, or the I and the W"};
constexpr ScheduleRule too_early{"a rank runs its row from left to right, and PyTorch raises an error here",
                                 "move it after the action that it needs"};
constexpr ScheduleRule before_neighbour{
    "neighbours on one rank share a slot, and PyTorch reads it without checking that it was filled",
    "move it after the action that it needs"};
constexpr ScheduleRule feeds_itself{
    "PyTorch adds transfers only if an overlap has all its inputs before it starts, and so refuses the file",
    "give the two actions a cell each"};
constexpr ScheduleRule output_dropped{
    "the backward drops the stage's output, so PyTorch raises an error here",
    "move the send before the backward"};
constexpr ScheduleRule own_rank{
    "neighbours on one rank hand their tensors over directly, and PyTorch fails on a transfer between them",
    "remove the cell"};
constexpr ScheduleRule no_sender{"nothing consumes this receive, so PyTorch raises an error in the next step",
                                 "remove the cell"};
constexpr ScheduleRule no_receiver{"PyTorch sends nothing here", "remove the cell", Severity::warning};
constexpr ScheduleRule loss_order{
    "PyTorch stores losses as they are computed but looks them up by micro-batch, so a backward takes the "
    "wrong one: it raises an error or sends zero gradients, depending on the loss",
    "run the last stage's forwards as 0, 1, 2, ..."};
constexpr std::string_view reduction_divides =
    "REDUCE_GRAD divides a stage's gradients by the number of micro-batches, with or without FSDP, so the "
    "loss is right and the gradients are silently wrong";
constexpr ScheduleRule missing_reduction{reduction_divides, "add it after the stage's last B or W"};
constexpr ScheduleRule early_reduction{reduction_divides, "move it after the stage's last B or W"};
constexpr ScheduleRule repeated_reduction{reduction_divides, "remove one of the two"};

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
  struct StageUses {
    const Action* first = nullptr;
    const Action* first_weight_gradient = nullptr;
    const Action* last_weight_gradient = nullptr;
    std::vector<const Action*> reductions;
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
    if (!has_microbatch(action.verb)) return;
    if (action.microbatch >= schedule_.microbatches) {
      const std::string count = counted(schedule_.microbatches, "micro-batch", "micro-batches");
      faults_.add(out_of_range, action, "is out of range: the schedule has " + count,
                  {&action, fmt::format("the last micro-batch is {}", schedule_.microbatches - 1)});
      return;
    }
    if (!is_compute(action.verb) && !check_peer(action)) return;
    if (const Action* earlier = first(action, action.verb)) {
      faults_.add(is_harmless_again(action) ? recomputed : repeated, action, "is repeated",
                  {&action, "again here"}, {earlier, "first here"});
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
      faults_.add(own_rank, transfer, sends ? "sends to its own rank" : "receives from its own rank",
                  {&transfer, fmt::format("stage {} is in this row too", index(peer))});
      return false;
    }
    const bool is_last = sends == goes_forward(transfer.verb);
    faults_.add(
        sends ? no_receiver : no_sender, transfer,
        sends ? "has no stage to send to" : "has no stage to receive from",
        {&transfer, fmt::format("stage {} is the {}", index(transfer.stage), is_last ? "last" : "first")});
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
      faults_.add(mixed_backward, *half, fmt::format("repeats half of `{}`", name_of(*whole)),
                  {half, "half of the backward"}, {whole, "the whole backward"});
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
  void require(const ScheduleRule& rule, const Action& like, Verb verb, const Action* related) {
    if (!first(like, verb)) report_missing(rule, {like.stage, verb, like.microbatch}, related);
  }
  void report_missing(const ScheduleRule& rule, const Action& missing, const Action* related) {
    faults_.add(rule, missing, fmt::format("is missing from rank {}", index(schedule_.owners[missing.stage])),
                related ? CellLabel{related, fmt::format("no `{}` goes with this", name_of(missing))}
                        : CellLabel{stages_[missing.stage].first, "the stage starts here"});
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
        faults_.add(early_reduction, *reduction, fmt::format("comes before `{}`", name_of(*last)),
                    {reduction, "divides the gradients so far"}, {last, "this one is never divided"});
      } else if (const Action* earlier = std::exchange(in_place, reduction)) {
        faults_.add(repeated_reduction, *reduction, "is repeated", {reduction, "divides the gradients again"},
                    {earlier, "already divided here"});
      }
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
      faults_.add(feeds_itself, action, fmt::format("overlaps `{}`, which it needs", name_of(*needed)),
                  {&action, "needs its input before the cell starts"}, {needed, "makes that input"});
    }
  }

  void check_send(const Action& send) {
    check_after(too_early, send, pass(send, goes_forward(send.verb)));
    const Action* backward = pass(send, false);
    if (send.verb == Verb::send_forward && backward && backward < &send) {
      faults_.add(output_dropped, send, fmt::format("comes after `{}`", name_of(*backward)),
                  {&send, "nothing is left to send"}, {backward, "drops the output"});
    }
  }

  // If `needed` is missing altogether, that has been reported.
  void check_after(const ScheduleRule& rule, const Action& action, const Action* needed) {
    if (!needed || needed < &action) return;
    faults_.add(rule, action, fmt::format("comes before `{}`, which it needs", name_of(*needed)),
                {&action, "runs here"}, {needed, "needs this first"});
  }

  void check_loss_order() {
    const Action* previous = nullptr;
    for (std::uint32_t microbatch = 0; microbatch < schedule_.microbatches; ++microbatch) {
      const Action* forward = pass({schedule_.last_stage(), Verb::forward, microbatch}, true);
      if (!forward) continue;
      if (previous && forward < previous) {
        faults_.add(loss_order, *forward,
                    fmt::format("comes before `{}` on the last stage", name_of(*previous)),
                    {forward, "computes its loss too soon"}, {previous, "must come first"});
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
