#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/stack.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string ranks_in(const std::set<Rank>& ranks) {
  return ranks_text(std::vector(ranks.begin(), ranks.end()));
}

std::string_view promise_of(Replication replication) {
  if (replication == Replication::ddp)
    return "DDP takes its parameters to be equal on all ranks of its group";
  return replication == Replication::dtensor
             ? "a DTensor takes its parts to be equal along each `Replicate` axis"
             : "FSDP takes a shard to be equal in all of its replicas";
}

std::string_view help_for_gradients(Replication replication) {
  if (replication == Replication::ddp)
    return "call the DDP wrapper and not its `module`, run the last backward pass outside `no_sync()`, and "
           "change the gradients alike on all ranks";
  return replication == Replication::dtensor
             ? "reduce the gradient over those ranks: one that covers only a rank's own data is `Partial`"
             : "run the last backward pass outside `no_sync()`, and change the gradients alike on all ranks";
}

std::string compared_text(const causes::UnlikeOneRank& unlike) {
  const std::string name = ticked(unlike.name);
  if (unlike.what == ValueKind::fetched) return fmt::format("fetch {} of {}", unlike.step, name);
  return fmt::format("at step {}, the {} of {}", unlike.step,
                     unlike.what == ValueKind::gradient ? "gradient" : "update", name);
}

bool is_whole_multiple(double ratio) { return ratio >= 2 && ratio < 1e9 && std::round(ratio) == ratio; }

std::string multiple_text(const causes::UnlikeOneRank& unlike) {
  const double ratio = unlike.ratio;
  const double inverse = std::round(1 / ratio);
  const bool is_fraction = is_whole_multiple(inverse) && 1 / inverse == ratio;
  if (!is_fraction && !is_whole_multiple(ratio)) return fmt::format("is {:.4g} times the reference", ratio);
  std::string text =
      fmt::format("is exactly {} the reference on {}",
                  is_fraction ? fmt::format("1/{:.0f} of", inverse) : fmt::format("{:.0f} times", ratio),
                  counted(unlike.job_size, "rank"));
  const double factor = is_fraction ? inverse : ratio;
  if (unlike.what == ValueKind::update || std::fmod(unlike.job_size, factor) != 0) return text;
  const std::string where = factor == unlike.job_size ? "" : fmt::format(" over {:.0f} of them", factor);
  return is_fraction ? fmt::format("{}: averaged{} once too often, or where it should be summed", text, where)
                     : fmt::format("{}: summed{} where it should be averaged", text, where);
}

std::string difference_text(const causes::UnlikeOneRank& unlike) {
  switch (unlike.look) {
    case Look::multiple:
      return multiple_text(unlike);
    case Look::zero:
      return "is zero or missing, but the reference's is not";
    case Look::not_finite:
      return "has a NaN or an infinity, but the reference's has none";
    case Look::not_added:
      return "is only a part of the reference: the ranks' parts are never added";
    case Look::not_averaged:
      return "is each rank's own: their mean is the reference, but it is never taken";
    case Look::unlike:
      break;
  }
  if (!std::isfinite(unlike.error)) return "is not zero, but the reference's is";
  if (unlike.error >= 2)
    return fmt::format("differs from the reference by {:.3g} times its norm", unlike.error);
  return fmt::format("differs from the reference by {:.3g}% of its norm", 100 * unlike.error);
}

std::string_view help_for_difference(const causes::UnlikeOneRank& unlike) {
  if (unlike.what == ValueKind::update)
    return "the gradients agree, so look at the optimiser: its learning rate, its schedule and its state";
  if (unlike.look == Look::not_added || unlike.look == Look::not_averaged)
    return "reduce it over the ranks that hold it";
  if (unlike.look == Look::multiple)
    return "look at what divides the loss, at the reduction's op, and at clipping, which needs the whole "
           "model's norm";
  return "if the ranks together rightly read other data than one rank does, give that rank their batch with "
         "--eager-args";
}

// Calls at one line, such as a helper's, differ in a caller.
std::string caller_text(const Stack& own, const Stack& other) {
  const std::vector<StackFrame> frames = frames_of(own);
  const std::vector<StackFrame> others = frames_of(other);
  const auto differing = std::ranges::mismatch(frames, others).in1;
  return differing == frames.end() ? "this call" : "the call from " + text_of(*differing);
}

std::string swapped_text(const causes::SwappedCalls& swap, const causes::SwappedCalls::Side& own,
                         const causes::SwappedCalls::Side& other) {
  using Clue = causes::SwappedCalls::Clue;
  switch (swap.clue) {
    case Clue::meaning:
      return own.tensor;
    case Clue::variable:
      return ticked(own.tensor);
    case Clue::making:
      return "the tensor made " + origin_text(own.made);
    case Clue::order:
      return "one of the tensors made " + origin_text(own.made);
    case Clue::line:
      break;
  }
  if (own.call.place.location == other.call.place.location)
    return caller_text(own.call.place.stack, other.call.place.stack);
  return fmt::format("the call at line {}", own.call.place.location.line);
}

}  // namespace

Explanation explanation_of(const causes::DifferingCopies& copies) {
  using Onset = causes::DifferingCopies::Onset;
  Explanation text{
      .message = fmt::format("after step {}, the copies of {} differ between {}", copies.step,
                             ticked(copies.name), ranks_in(copies.ranks)),
      .labels = {{copies.place, fmt::format("rank {} takes that step here", index(copies.rank))}},
      .reasons = {std::string(promise_of(copies.replication))}};
  if (copies.onset == Onset::no_step) {
    text.reasons.push_back(fmt::format("rank {} never takes that step", index(copies.other)));
    text.help = "step the optimiser on every rank";
  } else if (copies.onset == Onset::before_step) {
    text.reasons.emplace_back("they already differ before that step");
    text.help = "start, load and change the weights alike on all ranks, or broadcast them";
  } else if (copies.onset == Onset::gradients) {
    text.reasons.emplace_back("they are equal before that step, but their gradients are not");
    text.help = help_for_gradients(copies.replication);
  } else {
    text.reasons.emplace_back("they and their gradients are equal before that step");
    text.help = "give the optimiser the same learning rate, schedule and state on all ranks";
  }
  if (copies.parameters > 1)
    text.notes.push_back(counted(copies.parameters - 1, "more parameter differs", "more parameters differ") +
                         " from that step on");
  return text;
}

Explanation explanation_of(const causes::UnlikeOneRank& unlike) {
  const bool is_fetched = unlike.what == ValueKind::fetched;
  const std::string_view tensors = is_fetched                           ? "fetched tensors"
                                   : unlike.what == ValueKind::gradient ? "gradients"
                                                                        : "updates";
  Explanation text{.message = compared_text(unlike) + " " + difference_text(unlike),
                   .labels = {{unlike.place, "as read here, on " + ranks_in(unlike.ranks)}},
                   .reasons = {"the reference is the same script on one rank"},
                   .help = std::string(help_for_difference(unlike))};
  if (const std::uint64_t all = std::uint64_t{unlike.differing} + unlike.agreeing; all > 1) {
    text.reasons.push_back(fmt::format("{} of the {} {} that were compared there {}", unlike.differing, all,
                                       tensors, unlike.differing == 1 ? "differs" : "differ"));
  }
  return text;
}

Explanation explanation_of(const causes::SwappedCalls& swap) {
  const auto& [clue, first, second] = swap;
  const std::string of_first = swapped_text(swap, first, second);
  const bool is_by_order = clue == causes::SwappedCalls::Clue::order;
  const std::string of_second = is_by_order ? "another of them" : swapped_text(swap, second, first);
  const auto label = [](const Mention& call, const std::string& subject) {
    return label_on(call, fmt::format("rank {} begins with {}", index(call.rank()), subject));
  };
  Explanation text{
      .message = fmt::format("ranks {} and {} make two calls in opposite orders, so {} pairs with {}",
                             index(first.call.rank()), index(second.call.rank()), of_first, of_second),
      .labels = {label(first.call, of_first), label(second.call, of_second)},
      .reasons = {"calls pair by position, and these agree in size, so no library notices"},
      .help =
          "make the calls in one order on all ranks; a set has another order in each process, so sort it"};
  if (first.call.name.peer != none<Rank>)
    text.help = "receive the messages in the order in which they are sent";
  if (is_by_order)
    text.reasons.emplace_back("those tensors are told apart by the order in which each rank made them");
  return text;
}

std::string text_of(const UndecidedValues& values) {
  const std::string name = ticked(values.subject);
  const std::string differ = "the values differ from those of one rank, but ";
  switch (values.doubt) {
    case ReferenceDoubt::shapes_only:
      return "--eager has nothing to compare under --shapes-only";
    case ReferenceDoubt::reference_failed:
      return "the script did not run to its end on one rank, or used there what cannot be recorded, so there "
             "is no "
             "reference; --eager-args gives that run other arguments";
    case ReferenceDoubt::several_ranks:
      return "the script starts several ranks itself, so there is no reference; ask it for one with "
             "--eager-args";
    case ReferenceDoubt::nothing_compared:
      return "nothing was compared with the run on one rank, since no `torch.optim` optimiser took a step "
             "and "
             "nothing was given to `rehearse_torch.fetch`";
    case ReferenceDoubt::too_large:
      return "a rank's values take more than 4 GiB, or more than the temporary folder holds, so none were "
             "compared; "
             "take fewer steps, or a smaller model";
    case ReferenceDoubt::unreadable:
      return name + " or its gradient is a kind of tensor that cannot be compared";
    case ReferenceDoubt::random_numbers:
      return fmt::format(
          "{}so do the random numbers that the ranks draw with {}; switch dropout off, and draw the "
          "whole batch from one seed",
          differ, name);
    case ReferenceDoubt::batch_statistics:
      return differ +
             "batch normalisation takes its statistics from each rank's own batch; use `SyncBatchNorm`, or "
             "`eval()`";
    case ReferenceDoubt::other_start:
      return name +
             " starts from other values than on one rank; build the whole model from one seed, or load it";
    case ReferenceDoubt::unmatched:
      return name +
             " is neither a parameter of the run on one rank nor a slice of one, by its name or its first "
             "values";
    case ReferenceDoubt::unowned:
      return "the run on one rank trains " + name + ", but the ranks' optimisers do not hold all of it";
    case ReferenceDoubt::other_steps:
      return name +
             " takes another number of steps than on one rank; give that rank the whole batch with "
             "--eager-args";
    case ReferenceDoubt::other_fetches:
      return name + " is not fetched as often, or in the same shape, as on one rank";
    case ReferenceDoubt::not_finite:
      return "on one rank, " + name + " or its gradient has a NaN or an infinity";
    case ReferenceDoubt::rounding:
      break;
  }
  return "the error in " + name +
         " passes the tolerance gradually, as rounding does; take fewer steps, or use float32";
}

}  // namespace rehearse::detail
