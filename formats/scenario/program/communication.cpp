#include <algorithm>
#include <limits>
#include <numeric>

#include "base/text.h"
#include "formats/scenario/program/host.h"
#include "formats/scenario/splits.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::program {

// Gathers the messages of its `with`, and issues them as one call when that ends.
class Host::BatchBlock final : public script::Object {
 public:
  BatchBlock(Host& host, SiteId site, std::optional<GroupId> group, bool blocking)
      : host_(host), site_(site), group_(group), blocking_(blocking) {}

  std::string_view type_name() const override { return "batch"; }
  bool is_handle() const override { return true; }

  std::optional<Value> enter() override {
    if (host_.batch_) fail("a batch cannot start inside another");
    auto* handle = host_.make_handle(none<TaskId>);
    host_.batch_ = OpenBatch{handle, host_.builder_->current_stream(), group_};
    return handle;
  }

  void exit() override {
    const CallOptions options{.group = host_.batch_->group, .blocking = blocking_, .batched = true};
    host_.batch_->handle->task = host_.builder_->exchange(host_.batched_messages_, options, site_);
    host_.batch_->handle->is_event = blocking_;
    host_.batched_messages_.clear();
    host_.batch_.reset();
  }

 private:
  Host& host_;
  SiteId site_;
  std::optional<GroupId> group_;
  bool blocking_;
};

Value Host::batch(const Call& call) {
  require_with(call);
  const auto group = call.has(0) ? std::optional(group_at(call, 0)) : std::nullopt;
  return call.heap.make<BatchBlock>(*this, site_of(call), group, !call.flag(1));
}

// Ranks that give one name the same members and backend get the same group.
Value Host::new_group(const Call& call) {
  if (batch_) fail("a batch holds only sends and receives, not `new_group`");
  const std::string_view name = name_at(call, 0);
  if (groups_.contains(name) || own_made_groups_.contains(name))
    fail("there is a group {} already", ticked(name));
  const GroupId parent = group_at(call, 2);
  const bool is_range = script::is<const script::Range*>(script::value_at(call[1], 0));
  const Value listed = columns_ && !is_range ? call.heap.tuple(script::collect(call.heap, call[1])) : call[1];
  std::vector<Rank> members = members_at(call, 1, listed, parent);
  Backend backend = plan_.plan().groups[parent].backend;
  if (call.has(3)) {
    const Backend named = backend_named(call.text(3), interpreter_.place_of(call.site.location));
    if (!setting_.is_backend_forced) backend = named;
  }
  if (has_streams(backend) && !has_streams_)
    fail(
        "a group on `{}` needs streams, so the scenario's `backend` or one of its `groups` must be NCCL's "
        "too",
        name_of(backend));
  const GroupId group = own_made_groups_[name] = made_group(name, std::move(members), backend);
  makings_[{plan_.name(name), rank_}] = {group, site_of(call)};
  if (columns_) {
    columns_->note_making(
        call[0], listed, parent, group, [&](std::string_view other) { return declared_group(other); },
        [&](std::string_view other, std::vector<Rank> ranks) {
          return made_group(other, std::move(ranks), backend);
        });
  }
  builder_->make_group(parent, site_of(call));
  return call[0];
}

GroupId Host::made_group(std::string_view name, std::vector<Rank> members, Backend backend) {
  const auto [entry, is_new] = made_groups_.try_emplace({std::string(name), members, backend});
  if (is_new) {
    heap_.budget.spend_keeping(name.size() + 2 * members.size() * sizeof(Rank));
    entry->second = plan_.group(name, std::move(members), backend);
  }
  return entry->second;
}

GroupId Host::declared_group(std::string_view name) const {
  const auto found = groups_.find(name);
  return found == groups_.end() ? none<GroupId> : found->second;
}

// Only the meeting of `new_group`, for groups that the scenario declares.
Value Host::make_group(const Call& call) {
  if (batch_) fail("a batch holds only sends and receives, not `make_group`");
  builder_->make_group(group_at(call, 0), site_of(call));
  return script::None{};
}

std::vector<Rank> Host::members_at(const Call& call, std::size_t parameter, Value listed,
                                   GroupId parent) const {
  std::vector<Rank> members;
  for (const Value& item : script::collect(call.heap, script::value_at(listed, 0))) {
    const auto rank = script::value_at(item, 0).get_if<std::int64_t>();
    if (!rank || *rank < 0 || *rank >= setting_.rank_count ||
        !plan_.plan().groups[parent].members.contains(id_at<Rank>(static_cast<std::size_t>(*rank))))
      call.refuse(parameter, "global ranks that are in the parent group");
    members.push_back(id_at<Rank>(static_cast<std::size_t>(*rank)));
  }
  if (members.empty() || std::set(members.begin(), members.end()).size() != members.size())
    call.refuse(parameter, "at least one rank, and none twice");
  return members;
}

// The caller must be a member.
[[gnu::noinline]] GroupId Host::named_group_at(const Call& call, std::size_t parameter) {
  const std::string_view name = name_at(call, parameter);
  const auto& groups = own_made_groups_.contains(name) ? own_made_groups_ : groups_;
  const auto found = groups.find(name);
  if (found == groups.end()) {
    std::vector<std::string_view> known;
    known.reserve(groups_.size());
    for (const auto& group : groups_) known.push_back(group.first);
    for (const auto& group : own_made_groups_) known.push_back(group.first);
    fail("the scenario's `groups` has no {}{}", ticked(name), suggestion(name, known));
  }
  const Members& members = plan_.plan().groups[found->second].members;
  if (!members.contains(rank_)) {
    fail("this rank is not in the group {}, which has {}", ticked(name), ranks_text(members.ranks()));
  }
  if (!columns_) return found->second;
  if (&groups == &groups_) {
    columns_->note_declared_group(call[parameter], found->second,
                                  [&](std::string_view other) { return declared_group(other); });
  } else {
    columns_->note_made_group(call[parameter], found->second);
  }
  columns_->require_member(rank_, found->second);
  return found->second;
}

Rank Host::member_at(const Call& call, std::size_t parameter, GroupId group) const {
  const Rank rank = rank_at(call, parameter);
  const Group& entry = plan_.plan().groups[group];
  if (group == PlanBuilder::world || entry.members.contains(rank)) {
    if (columns_) columns_->require_member(rank, group);
    return rank;
  }
  fail("{} is {}, but it is a global rank and the group {} has {}", call.subject(parameter), index(rank),
       ticked(plan_.plan().names[entry.name]), ranks_text(entry.members.ranks()));
}

// One for each name.
std::vector<Finding> Host::groups_made_differently(const Plan& plan) const {
  std::vector<Finding> findings;
  std::set<GroupId> compared;
  std::set<NameId> reported;
  const auto describe = [&](const auto& entry) {
    const Group& group = plan.groups[entry.second.group];
    return causes::DifferingGroups::Making{entry.first.second, plan.place_of(entry.second.site),
                                           group.members.ranks(), group.backend};
  };
  for (const auto& own : makings_) {
    const auto [name, rank] = own.first;
    if (!compared.insert(own.second.group).second) continue;
    for (const Rank member : plan.groups[own.second.group].members) {
      const auto other = makings_.find({name, member});
      if (other == makings_.end() || other->second.group == own.second.group || !reported.insert(name).second)
        continue;
      findings.push_back(
          {.kind = Kind::mismatch,
           .cause = because(causes::DifferingGroups{plan.names[name], describe(own), describe(*other)}),
           .ranks = {rank, member},
           .culprits = {rank, member}});
    }
  }
  return findings;
}

[[gnu::flatten, gnu::noinline]] Value Host::message(const Call& call, Direction direction, bool blocking) {
  const BufferId buffer = call.object<BufferObject>(0).id;
  const GroupId group =
      group_at(call, 2, batch_ ? batch_->named_group.value_or(PlanBuilder::world) : PlanBuilder::world);
  const Rank peer = member_at(call, 1, group);
  const Value tag = call.has(3) ? call[3] : std::int64_t{0};
  const auto first_tag = script::value_at(tag, 0).get_if<std::int64_t>();
  MessageRequest request{direction, peer, buffer, first_tag ? *first_tag : call.integer(3), site_of(call)};
  if (static_cast<std::uint64_t>(request.tag) >= tag_bound) call.refuse(3, "from 0 to 2**31 - 1");
  if (columns_) columns_->note_tag(tag);
  if (direction == Direction::receive) request.is_wildcard = call.has(4) && call.flag(4);
  if (direction == Direction::send && call.has(4)) {
    const Backend backend = plan_.plan().groups[group].backend;
    request.mode = id_at<SendMode>(
        position_among(send_mode_names(), call.text(4), "mode", interpreter_.place_of(call.site.location)));
    if (backend != Backend::mpi && !setting_.is_backend_forced)
      fail("only `mpi` has modes of sending, and this group is on `{}`", name_of(backend));
  }
  if (batch_) return add_to_batch(request, group, blocking);
  const auto handle = builder_->exchange({&request, 1}, {group, blocking}, request.site);
  return blocking ? Value(script::None{}) : make_handle(handle);
}

[[gnu::noinline]] Value Host::add_to_batch(const MessageRequest& request, GroupId group, bool blocking) {
  const GroupId expected = batched_messages_.empty() ? batch_->named_group.value_or(group) : batch_->group;
  if (group != expected) {
    const Plan& plan = plan_.plan();
    fail("a batch's messages must be in one group, but this is in {} and the batch in {}",
         ticked(plan.names[plan.groups[group].name]), ticked(plan.names[plan.groups[expected].name]));
  }
  if (builder_->current_stream() != batch_->stream) {
    fail("a batch is one call on one stream; select the stream outside the `with batch()`");
  }
  heap_.budget.spend_keeping(sizeof(MessageRequest));  // No limit on tasks counts these.
  batch_->group = group;
  batched_messages_.push_back(request);
  if (blocking) return script::None{};
  // Only gloo minds how often each message is waited for.
  if (plan_.plan().groups[group].backend != Backend::gloo) return batch_->handle;
  Handle* own = make_handle(none<TaskId>);
  own->batch = batch_->handle;
  return own;
}

Value Host::in_place(const Call& call, Pattern pattern, std::size_t group_parameter) {
  const BufferId buffer = call.object<BufferObject>(0).id;
  return collective(call, {.pattern = pattern, .input = buffer, .output = buffer}, group_parameter);
}

Value Host::out_of_place(const Call& call, Pattern pattern) {
  const BufferId output = call.object<BufferObject>(0).id;
  return collective(call, {.pattern = pattern, .input = call.object<BufferObject>(1).id, .output = output},
                    2);
}

// Only the root has the whole, so the others may pass None for it.
Value Host::around_root(const Call& call, Pattern pattern) {
  const bool is_root = rank_at(call, 2) == rank_;
  const auto buffer = [&](std::size_t parameter, bool is_whole) {
    return is_whole && !is_root ? none<BufferId> : call.object<BufferObject>(parameter).id;
  };
  return collective(call,
                    {.pattern = pattern,
                     .input = buffer(1, pattern == Pattern::scatter),
                     .output = buffer(0, pattern == Pattern::gather)},
                    3);
}

// The parameter before the group is the root. After it come `async_op`, and then `op` or the splits.
Value Host::collective(const Call& call, CollectiveRequest request, std::size_t group_parameter) {
  if (batch_) fail("a batch holds only sends and receives, not `{}`", call.function_name());
  const CallOptions options{group_at(call, group_parameter), !call.flag(group_parameter + 1)};
  const Pattern pattern = request.pattern;
  const Members& members = plan_.plan().groups[options.group].members;
  const std::size_t extra = group_parameter + 2;
  if (has_root(pattern)) request.root = member_at(call, group_parameter - 1, options.group);
  if (reduces(pattern) && call.has(extra)) {
    request.reduction = id_at<Reduction>(position_among(reduction_names(), call.text(extra), "reduce op",
                                                        interpreter_.place_of(call.site.location)));
  }
  const bool is_in_place =
      pattern == Pattern::all_reduce || pattern == Pattern::broadcast || pattern == Pattern::reduce;
  if (pattern == Pattern::all_to_all && (call.has(extra) || call.has(extra + 1))) {
    request.splits = splits_at(call, extra, extra + 1, members.size());
    check_splits(call, request.splits);
  } else if (!is_in_place && request.input != none<BufferId> && request.output != none<BufferId>) {
    check_sizes(call, pattern, std::ssize(members));
  }
  if (pattern == Pattern::all_to_all && members.size() > 1 && request.input == request.output)
    fail("`all_to_all` cannot work in place; give it another buffer as `out`");
  const auto handle = builder_->collective(request, options, site_of(call));
  return options.blocking ? Value(script::None{}) : make_handle(handle);
}

// These are faults of one rank, which PyTorch refuses at the call. Ranks that disagree are a finding.
void Host::check_sizes(const Call& call, Pattern pattern, std::int64_t members) {
  const TensorType& input = type_of(call.object<BufferObject>(1));
  const std::int64_t count = input.count();
  if (pattern == Pattern::all_gather || pattern == Pattern::gather) {
    if (count > std::numeric_limits<std::int64_t>::max() / members)
      fail("the result of `{}` is too large", name_of(pattern));
    return require_type(call, 0, input.dtype, count * members, "one `x` for each member");
  }
  if (count % members != 0) {
    fail("`{}` cannot split {} evenly among {}", name_of(pattern), counted(count, "element"),
         counted(members, "member"));
  }
  if (pattern != Pattern::all_to_all)
    return require_type(call, 0, input.dtype, count / members, "one member's part of `x`");
  require_type(call, 0, input.dtype, count, "like `x`");
}

void Host::check_splits(const Call& call, std::span<const std::int64_t> splits) {
  const DType dtype = type_of(call.object<BufferObject>(1)).dtype;
  const auto middle = splits.begin() + std::ssize(splits) / 2;
  require_type(call, 1, dtype, std::reduce(splits.begin(), middle), "the sum of `splits`");
  require_type(call, 0, dtype, std::reduce(middle, splits.end()), "the sum of `out_splits`");
}

}  // namespace rehearse::detail::program
