#include "formats/trace/version_1.h"

#include "formats/trace/stored_finding.h"
#include "formats/trace/stored_job.h"

namespace rehearse::detail {
namespace {

template <class Items, class Read>
void read_list(Archive& archive, Items& items, const Read& read) {
  for (std::size_t left = archive.length(0); left > 0; --left) items.push_back(read());
}

template <class T>
T read_as(Archive& archive) {
  T value{};
  archive(value);
  return value;
}

Collective read_collective(Archive& archive) {
  Collective collective{};
  archive.choice(collective.pattern, Pattern::scatter);
  archive.choice(collective.reduction, Reduction::max);
  archive(collective.channel, collective.root, collective.input, collective.output, collective.splits);
  return collective;
}

// A kernel had at most one output, which stood in the task. It goes to `outputs`, and the kernel says where.
Work read_work(Archive& archive, std::vector<BufferId>& outputs) {
  const std::uint64_t alternative = archive.number(0, 4);
  if (alternative == 1) return read_as<Exchange>(archive);
  if (alternative == 2) return read_collective(archive);
  if (alternative == 3) return Wait{};
  if (alternative == 4) return read_as<Free>(archive);
  Compute compute{};
  BufferId output{};
  archive(compute.kernel, compute.inputs, output);
  if (output == none<BufferId>) return compute;
  compute.outputs = {static_cast<std::uint32_t>(outputs.size()), 1};
  outputs.push_back(output);
  return compute;
}

Task read_task(Archive& archive, std::vector<BufferId>& outputs) {
  Task task{};
  archive.choice(task.role, Role::compute);
  task.work = read_work(archive, outputs);
  archive(task.site, task.lane, task.acts, task.detached);
  return task;
}

Buffer read_buffer(Archive& archive) {
  Buffer buffer{};
  archive.choice(buffer.initially, Initially::input);
  archive(buffer.type, buffer.site, buffer.input, buffer.meaning, buffer.microbatch, buffer.is_activation,
          buffer.rate, buffer.slots);
  return buffer;
}

Message read_message(Archive& archive) {
  Message message{};
  archive.choice(message.direction, Direction::receive);
  archive(message.peer, message.channel, message.buffer, message.site);
  return message;
}

RankPlan read_rank(Archive& archive) {
  RankPlan rank;
  std::vector<BufferId> outputs;
  read_list(archive, rank.tasks.items, [&] { return read_task(archive, outputs); });
  archive(rank.edges, rank.lanes);
  read_list(archive, rank.buffers.items, [&] { return read_buffer(archive); });
  archive(rank.operands);
  read_list(archive, rank.messages, [&] { return read_message(archive); });
  archive(rank.splits);
  for (Task& task : rank.tasks) {
    auto* compute = std::get_if<Compute>(&task.work);
    if (compute && compute->outputs.count > 0)
      compute->outputs.first += static_cast<std::uint32_t>(rank.operands.size());
  }
  rank.operands.insert(rank.operands.end(), outputs.begin(), outputs.end());
  return rank;
}

// One backend stood for all groups.
Plan read_plan(Archive& archive) {
  Plan plan;
  Backend backend{};
  archive.choice(backend, Backend::mpi);
  archive.choice(plan.arithmetic, Arithmetic::modular);
  archive(plan.steps, plan.repeats, plan.sources, plan.names, plan.sites, plan.types, plan.kernels,
          plan.inputs);
  read_list(archive, plan.groups.items, [&] {
    return Group{read_as<NameId>(archive), Members(read_as<std::vector<Rank>>(archive)), backend};
  });
  archive(plan.channels);
  read_list(archive, plan.ranks.items, [&] { return read_rank(archive); });
  archive(plan.faults);
  return plan;
}

std::shared_ptr<const ReferenceProgram> read_reference_program(Archive& archive) {
  if (!read_as<bool>(archive)) return nullptr;
  ReferenceProgram program{read_plan(archive)};
  archive(program.outputs);
  return std::make_shared<const ReferenceProgram>(std::move(program));
}

}  // namespace

Job read_job_of_version_1(Archive& archive) {
  ENSURE(archive.is_reading() && archive.version() == 1);
  Job job;
  archive.choice(job.client, Client::single);
  job.plan = read_plan(archive);
  std::shared_ptr<const ReferenceProgram> program = read_reference_program(archive);
  job.reference = Reference(std::move(program), read_as<std::shared_ptr<const Graph>>(archive));
  archive(job.findings, job.picks);
  if (read_as<bool>(archive)) job.checked_by_reader = {Kind::invalid_schedule};
  archive(job.memory_limit);
  return job;
}

}  // namespace rehearse::detail
