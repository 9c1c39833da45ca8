#include "plan/validate.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/overloaded.h"
#include "graph/check_graph.h"
#include "plan/recording.h"
#include "plan/validate_graph_use.h"
#include "plan/validate_rank.h"

namespace rehearse::detail {
namespace {

void require(bool condition, const char* part) {
  if (!condition) throw InputError(std::string("the plan has a malformed ") + part);
}

template <class Id, class T>
bool is_none_or_in(Id id, const Table<Id, T>& table) {
  return id == none<Id> || table.has(id);
}

bool is_set_of_ranks(const std::vector<Rank>& ranks, const Plan& plan) {
  return std::ranges::adjacent_find(ranks, std::greater_equal{}) == ranks.end() &&
         (ranks.empty() || plan.ranks.has(ranks.back()));
}

bool has_sane_size(const Shape& shape) {
  double count = 1;
  for (const std::int64_t length : shape) count *= static_cast<double>(std::max<std::int64_t>(length, 1));
  return count <= 0x1p56 && std::ranges::all_of(shape, [](std::int64_t length) { return length >= 0; });
}

bool is_well_formed(const Kernel& kernel, const Plan& plan) {
  return std::isfinite(kernel.cost) && kernel.cost >= 0 &&
         std::visit(Overloaded{[&](const Opaque& opaque) { return plan.names.has(opaque.name); },
                               [&](const Fetch& fetch) { return plan.names.has(fetch.name); },
                               [&](const Feed& feed) { return plan.inputs.has(feed.input); },
                               [](const Scale& scale) { return scale.factor.denominator > 0; },
                               [](const Part& part) { return part.position >= 0; },
                               [&](const Operator&) { return plan.arithmetic == Arithmetic::floating; },
                               [&](const Rearrange& rearrange) {
                                 return plan.arithmetic == Arithmetic::floating && rearrange.divisor > 0;
                               },
                               [](const auto&) { return true; }},
                    kernel.function);
}

bool is_well_formed(const Fault& fault, const Plan& plan) {
  if (!(fault.amount >= 0) || !is_none_or_in(fault.peer, plan.ranks)) return false;
  if (fault.type != Fault::Type::stall && fault.type != Fault::Type::crash) {
    return !fault.halts() &&
           (plan.ranks.has(fault.rank) || (fault.type == Fault::Type::jitter && fault.rank == none<Rank>));
  }
  return plan.ranks.has(fault.rank) && (plan.ranks[fault.rank].tasks.has(fault.task) ||
                                        (fault.type == Fault::Type::crash && fault.task == none<TaskId>));
}

void validate_reference(const ReferenceProgram& reference, const Plan& plan) {
  validate(reference.plan);
  require(reference.plan.ranks.size() == 1 && reference.plan.steps == 1, "reference");
  const RankPlan& only = reference.plan.ranks[Rank{0}];
  for (const Task& task : only.tasks) require(!task.is_call() && task.acts == 1, "reference");
  for (const ReferenceProgram::Output& output : reference.outputs) {
    require(only.tasks.has(output.fetch) && reference.plan.function_if<Fetch>(only.tasks[output.fetch]) &&
                is_set_of_ranks(output.owners, plan),
            "reference output");
  }
}

}  // namespace

void require_values_can_be_followed(const Plan& plan) {
  if (std::ranges::none_of(
          plan.kernels, [](const Kernel& kernel) { return std::holds_alternative<Fetch>(kernel.function); }))
    return;
  for (const Rank rank : plan.ranks.ids()) {
    const RankPlan& own = plan.ranks[rank];
    if (own.ranges.empty()) continue;
    for (const BufferId buffer : own.buffers.ids()) {
      if (!reinterprets(plan, rank, buffer)) continue;
      throw InputError(
          plan.place_of(own.buffers[buffer].site),
          "values cannot be followed through a view of another dtype, so a job that has one cannot `fetch`");
    }
  }
}

void validate(const Plan& plan) {
  require(!plan.ranks.empty() && plan.steps > 0, "size");
  for (const SharedSource& source : plan.sources) require(source != nullptr, "source");
  for (const Site& site : plan.sites) {
    require(plan.sources.has(site.source) && is_none_or_in(site.label, plan.names) &&
                is_none_or_in(site.variable, plan.names),
            "site");
  }
  for (const TensorType& type : plan.types) require(has_sane_size(type.shape), "type");
  for (const Kernel& kernel : plan.kernels) require(is_well_formed(kernel, plan), "kernel");
  for (const Input& input : plan.inputs) {
    require(plan.names.has(input.name) && input.box.begin.size() == input.box.shape.size() &&
                has_sane_size(input.box.begin) && has_sane_size(input.box.shape),
            "input");
  }
  for (const Group& group : plan.groups)
    require(plan.names.has(group.name) && is_set_of_ranks(group.members.ascending(), plan), "group");
  for (const Channel& channel : plan.channels) require(plan.groups.has(channel.group), "channel");
  for (const Rank rank : plan.ranks.ids()) validate_rank(plan, rank);
  require_values_can_be_followed(plan);
  require(!plan.recording || fits(*plan.recording, plan), "recording");
  for (const Fault& fault : plan.faults) require(is_well_formed(fault, plan), "fault");
}

void validate(const Job& job) {
  validate(job.plan);
  require(!job.plan.groups.empty() && job.plan.world().members.size() == job.plan.ranks.size(), "world");
  require(job.reference.proof() != ValueProof::slices || job.plan.repeats, "reference");
  if (job.reference.program()) validate_reference(*job.reference.program(), job.plan);
  require((job.reference.graph() != nullptr) == (job.plan.arithmetic == Arithmetic::floating), "arithmetic");
  if (!job.reference.graph()) return;
  check_graph(*job.reference.graph(), static_cast<std::uint32_t>(job.plan.ranks.size()));
  validate_graph_use(job.plan, *job.reference.graph());
  if (job.reference.program()) validate_graph_use(job.reference.program()->plan, *job.reference.graph());
}

}  // namespace rehearse::detail
