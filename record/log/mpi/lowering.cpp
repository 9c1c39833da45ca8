#include "record/log/mpi/lowering.h"

#include <algorithm>

#include "plan/recording.h"

namespace rehearse::detail::call_log::mpi {
namespace {

Pattern pattern_of(Flow flow) {
  switch (flow) {
    case Flow::among_all:
    case Flow::prefix:
      return Pattern::all_reduce;
    case Flow::from_root:
      return Pattern::broadcast;
    case Flow::to_root:
      return Pattern::reduce;
    case Flow::barrier:
    case Flow::none:
      return Pattern::barrier;
  }
  UNREACHABLE();
}

}  // namespace

// A message that its rank never receives is a fault only if that rank has ended well.
bool is_only_marked(const Execution& execution, const Request& request) {
  if (request.form == Request::Form::collective || request.partner != none<CallId> ||
      request.fate == Request::Fate::awaited)
    return false;
  return request.form != Request::Form::send ||
         (request.probes == 0 && execution.extents[request.filter.peer] != Extent::whole);
}

Lowering::Lowering(Execution& execution, const Faults& faults, PlanBuilder& plan, Services services)
    : execution_(execution), faults_(faults), plan_(plan), services_(std::move(services)) {
  for (const Request& request : execution.calls) {
    if (!is_taker(request)) continue;
    const auto [group, peer, tag] = request.filter;
    if (tag == any_tag) wildcards_.emplace(request.rank, group, Direction::send);
    if (tag == any_tag || peer == none<Rank>) wildcards_.emplace(request.rank, group, Direction::receive);
  }
}

void Lowering::lower(const MpiRecord& record, ProgramBuilder& builder) {
  builder_ = &builder;
  const MpiCall* call = std::visit(
      [](const auto* fields) -> const MpiCall* {
        if constexpr (requires { fields->call; }) return &fields->call;
        return nullptr;
      },
      record);
  if (call) services_.access_memory(*call, false);
  for (; deeds_ < execution_.deeds.size() && execution_.deeds[deeds_].record == records_; ++deeds_) {
    const Deed& deed = execution_.deeds[deeds_];
    builder.select_stream(builder.host());
    switch (deed.form) {
      case Deed::Form::start:
        start(deed.call, *call);
        break;
      case Deed::Form::reach:
        reach(execution_.choices[deed.choice], deed.origin);
        break;
      case Deed::Form::cancel:
        execution_.calls[deed.call].cancel = builder_->mark(services_.site_of(deed.origin));
        break;
      case Deed::Form::flush:
        builder_->synchronize(execution_.calls[deed.call].task, services_.site_of(deed.origin));
        break;
      case Deed::Form::await:
        if (const TaskId wait = await(deed.call, services_.site_of(deed.origin));
            deed.choice != none<ChoiceId>)
          execution_.choices[deed.choice].answered = wait;
    }
  }
  ++records_;
}

void Lowering::start(CallId call, const MpiCall& record) {
  Request& request = execution_.calls[call];
  const SiteId site = services_.site_of(request.origin);
  services_.declare_group(request.filter.group);
  if (faults_.is_in_discord(call)) builder_->note_gap();
  if (!record.is_blocking && !(record.accesses.reads.empty() && record.accesses.writes.empty()))
    accessing_[call] = services_.access_memory(record, true);
  request.task = is_only_marked(execution_, request)         ? builder_->mark(site)
                 : request.form == Request::Form::collective ? attend(call, site)
                 : request.form == Request::Form::send       ? send(request, site)
                                                             : receive(request, site);
}

// A probe waits for its message to be sent, and does not let the send finish. So it has a signal of its own.
TaskId Lowering::send(const Request& request, SiteId site) {
  const auto [group, peer, tag] = request.filter;
  for (std::uint32_t i = 0; i < request.probes; ++i)
    exchange({Direction::send, peer, none<BufferId>, tag | mpi_tags::probe, site, SendMode::buffered}, group,
             true);
  return exchange({Direction::send, peer, none<BufferId>, tag, site,
                   request.is_early ? SendMode::buffered : request.mode},
                  group, request.is_blocking);
}

TaskId Lowering::receive(const Request& request, SiteId site) {
  const std::int64_t bits = request.form == Request::Form::probe ? mpi_tags::probe : 0;
  if (request.partner == none<CallId>)
    return exchange(unmatched_receive(request.rank, request.filter, bits, site), request.filter.group,
                    request.is_blocking);
  const Request& sent = execution_.calls[request.partner];
  return exchange({Direction::receive, sent.rank, none<BufferId>, sent.filter.tag | bits, site},
                  request.filter.group, request.is_blocking);
}

// If any rank's log stops early, the message may be in the part that is missing.
MessageRequest Lowering::unmatched_receive(Rank rank, const Filter& filter, std::int64_t more_bits,
                                           SiteId site) const {
  const std::int64_t tag = (filter.tag == any_tag ? mpi_tags::any_tag : filter.tag) | more_bits;
  if (filter.peer != none<Rank>) return {Direction::receive, filter.peer, none<BufferId>, tag, site};
  const Rank peer = *std::ranges::max_element(
      plan_.plan().groups[filter.group].members.ascending(), {},
      [&](Rank member) { return std::pair(execution_.extents[member] == Extent::cut_off, member != rank); });
  return {Direction::receive, peer, none<BufferId>, tag | mpi_tags::any_source, site};
}

TaskId Lowering::attend(CallId call, SiteId site) {
  Request& request = execution_.calls[call];
  const GroupId group = request.filter.group;
  const Members& members = plan_.plan().groups[group].members;
  const Attendance& own = execution_.gatherings[request.gathering].members[members.position_of(request.rank)];
  CollectiveRequest collective{.pattern = pattern_of(own.flow)};
  if (has_root(collective.pattern)) collective.root = members[own.root];
  if (moves_data(collective.pattern)) {
    const auto [empty, is_new] = empty_buffers_.try_emplace(request.rank);
    if (is_new)
      empty->second = builder_->buffer(
          {.type = plan_.type({DType::u8, {0}}), .site = site, .initially = Initially::zero});
    collective.input = collective.output = empty->second;
  }
  const TaskId task =
      builder_->collective(collective, {group, request.is_blocking && !request.is_early}, site);
  // One that is early is never waited for, but is still the same operation.
  std::get<Collective>(plan_[request.rank].tasks[task].work).is_nonblocking = !request.is_blocking;
  if (request.is_early && request.is_blocking) request.departure = builder_->mark(site);
  return task;
}

// A thread that never got an answer waits for the first thing that it asked about, as for all the others.
void Lowering::reach(Choice& choice, const Origin& origin) {
  const SiteId site = services_.site_of(origin);
  choice.answered = choice.reached = builder_->mark(site);
  if (choice.answer) return;
  const Question& question = choice.questions[0];
  if (!question.probe) {
    for (const CallId call : question.requests) {
      await(call, site);
      if (question.quorum != Quorum::all) break;
    }
  } else if (question.offers.empty()) {
    services_.declare_group(question.probe->group);
    exchange(unmatched_receive(choice.rank, *question.probe, mpi_tags::probe, site), question.probe->group,
             true);
  }
}

TaskId Lowering::await(CallId call, SiteId site) {
  Request& request = execution_.calls[call];
  if (const auto accessing = accessing_.extract(call)) builder_->synchronize(accessing.mapped(), site);
  if (is_only_marked(execution_, request) || request.is_flushed) return builder_->mark(site);
  if (request.is_early && request.form == Request::Form::collective) {
    request.departure = std::min(request.departure, builder_->next_task());
    return builder_->mark(site);
  }
  const TaskId wait = builder_->next_task();
  builder_->synchronize(request.task, site);
  return wait;
}

TaskId Lowering::exchange(const MessageRequest& message, GroupId group, bool is_blocking) {
  const Rank receiver = message.direction == Direction::send ? message.peer : builder_->rank();
  return builder_->exchange({&message, 1},
                            {.group = group,
                             .blocking = is_blocking,
                             .meets_wildcards = wildcards_.contains({receiver, group, message.direction})},
                            message.site);
}

}  // namespace rehearse::detail::call_log::mpi
