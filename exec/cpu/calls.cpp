#include "exec/cpu/calls.h"

#include <algorithm>
#include <cstring>

#include "exec/cpu/slow_links.h"
#include "runtime/data/agreement.h"
#include "runtime/data/elements.h"

namespace rehearse::detail {
namespace {

bool needs_join_tracker(const Plan& plan, Model model) {
  return model == Model::fused_batches ||
         (model == Model::buffered &&
          (has_traffic(plan, Traffic::collectives) || has_traffic(plan, Traffic::group_setup)));
}

}  // namespace

Calls::Calls(const Plan& plan, Model model, Memory& memory, Session& session)
    : plan_(plan),
      own_(plan.ranks[session.control().rank()]),
      model_(model),
      has_views_(!own_.ranges.empty()),
      memory_(memory),
      session_(session),
      control_(session.control()),
      awaited_(own_.tasks.size()) {
  if (needs_join_tracker(plan, model)) join_tracker_.emplace(plan, model, control_);
}

void Calls::connect(const Delays& delays, Seconds fault_unit) {
  transport_ = session_.connect(plan_);
  if (delays.has_slow_links()) transport_ = with_slow_links(std::move(transport_), plan_, delays, fault_unit);
}

bool Calls::start(TaskId task, std::uint32_t act) {
  if (has_views_) memory_.load_views(task);
  const Work& work = own_.tasks[task].work;
  if (const auto* exchange = std::get_if<Exchange>(&work)) {
    start_messages(task, act, *exchange);
    if (model_ == Model::fused_batches && join_tracker_->start(join_tracker_->act(task, act))) awaiting(task);
  } else {
    start_collective(task, act, std::get<Collective>(work));
  }
  return awaited_[task] == 0;
}

void Calls::poll(std::vector<TaskId>& finished) {
  transport_->poll(arrived_);
  if (join_tracker_) join_tracker_->poll(arrived_);
  for (const TaskId task : arrived_) {
    if (--awaited_[task] == 0) finished.push_back(task);
  }
  arrived_.clear();
}

void Calls::finish(TaskId task, std::uint32_t act) {
  const auto* collective = std::get_if<Collective>(&own_.tasks[task].work);
  if (collective && collective->output != none<BufferId>) {
    finish_collective(plan_, control_.rank(), *collective, memory_.tensor_of(collective->output, task, act));
  }
  if (has_views_) memory_.store_views(task);
}

[[gnu::flatten]] void Calls::start_messages(TaskId task, std::uint32_t act, const Exchange& exchange) {
  for (const Message& message : own_.messages_of(exchange)) {
    const std::span<std::byte> bytes = memory_.bytes_of(message.buffer, task, act);
    if (message.direction == Direction::receive) {
      transport_->receive(awaiting(task), message.channel, message.peer, bytes);
    } else {
      const SendMode mode = message.rules.mode;
      const bool buffers =
          mode == SendMode::standard ? model_ == Model::buffered : mode == SendMode::buffered;
      transport_->send(buffers ? none<TaskId> : awaiting(task), message.channel, message.peer, bytes);
    }
  }
}

void Calls::start_collective(TaskId task, std::uint32_t act, const Collective& collective) {
  const Contribution contribution = contribution_of(task, act, collective);
  if (model_ == Model::buffered) return start_buffered(task, join_tracker_->act(task, act), contribution);
  transport_->enter(awaiting(task), contribution);
}

void Calls::start_buffered(TaskId task, ActId act, const Contribution& contribution) {
  const Pairing& pairing = join_tracker_->pairing();
  const PartyId own = *pairing.parties_of(act).begin();
  const MeetingId meeting = pairing.meeting_of(own);
  const bool waits = join_tracker_->joins().waits(own);
  if (!members_agree(plan_, pairing, meeting)) {
    if (join_tracker_->start(act)) awaiting(task);
  } else if (!flows_from_root(contribution.pattern)) {
    transport_->enter(waits ? awaiting(task) : none<TaskId>, contribution);
  } else if (waits) {
    // A real broadcast or scatter may pass through a member that has not entered yet, so this one goes as
    // messages.
    transport_->receive(awaiting(task), contribution.channel, contribution.root, contribution.output);
  } else {
    send_from_root(contribution);
  }
}

void Calls::send_from_root(const Contribution& contribution) {
  const bool cuts = contribution.pattern == Pattern::scatter;
  const std::size_t size = cuts ? contribution.output.size() : contribution.input.size();
  std::size_t offset = 0;
  std::span<const std::byte> own_part;
  for (const Rank member : plan_.group_of(contribution.channel).members) {
    const std::span<const std::byte> part = contribution.input.subspan(offset, size);
    if (member == contribution.root) {
      own_part = part;
    } else {
      transport_->send(none<TaskId>, contribution.channel, member, part);
    }
    if (cuts) offset += size;
  }
  if (cuts && size > 0) std::memmove(contribution.output.data(), own_part.data(), size);
}

Contribution Calls::contribution_of(TaskId task, std::uint32_t act, const Collective& collective) {
  return {.pattern = collective.pattern,
          .channel = collective.channel,
          .root = collective.root,
          .dtype = terms_of(plan_, control_.rank(), collective).dtype,
          .input = memory_.bytes_of(collective.input, task, act),
          .output = memory_.bytes_of(
              collective.leaves_output_undefined_on(control_.rank()) ? none<BufferId> : collective.output,
              task, act),
          .reduction = collective.reduction,
          .splits = own_.splits_of(collective)};
}

TaskId Calls::awaiting(TaskId task) {
  ++awaited_[task];
  return task;
}

}  // namespace rehearse::detail
