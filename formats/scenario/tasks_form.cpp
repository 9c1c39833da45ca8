#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "formats/scenario/form.h"
#include "formats/scenario/program/program.h"
#include "formats/scenario/tasks/task_builder.h"
#include "formats/scenario/tasks/tasks.h"
#include "formats/scenario/tasks/words.h"
#include "plan/validate.h"

namespace rehearse::detail {
namespace {

using yaml::Node;

// A printed plan has a line for each task, so its length is no sign of a script that runs away. The limit on
// the file's size bounds it instead.
std::shared_ptr<const script::Script> long_script(const ScenarioFile& file, const Node& node,
                                                  std::string_view key, Limits limits) {
  constexpr std::uint64_t steps_per_byte = 12;
  limits.script_steps.most += steps_per_byte * node.text.size();
  return file.script_of(node, key, limits);
}

struct References {
  std::optional<NamedGraph> graph;
  std::shared_ptr<const ReferenceProgram> program;
};

References read_references(const ScenarioFile& file, const Setting& setting, std::uint32_t steps) {
  const Node* reference = file.find("reference");
  if (!reference) return {};
  if (reference->type != Node::Type::map) {
    const auto script = file.script_at("reference", setting.limits);
    return {.program = std::make_shared<const ReferenceProgram>(lower_reference(*script, setting))};
  }
  constexpr std::array<std::string_view, 2> parts{"graph", "kernels"};
  std::array<std::shared_ptr<const script::Script>, 2> scripts;
  for (const auto& [key, value] : reference->entries) {
    scripts[position_among(parts, key->text, "part of a reference", file.place_of(*key))] =
        long_script(file, *value, key->text, setting.limits);
  }
  const auto& [graph, kernels] = scripts;
  References references;
  if (graph)
    references.graph =
        read_reference_graph(*graph, setting, steps, read_count(file, "microbatches", setting));
  if (kernels) {
    references.program = std::make_shared<const ReferenceProgram>(
        read_reference_kernels(*kernels, setting, references.graph ? &*references.graph : nullptr));
  }
  return references;
}

// Slices are only checked in a plan that repeats.
void check_repetition(const ScenarioFile& file, const Job& job) {
  const Plan& plan = job.plan;
  const auto refuse_once = [&](const Place& place, std::string_view subject) {
    if (!plan.repeats) throw InputError(place, fmt::format("{} cannot go with `repeats: false`", subject));
  };
  if (plan.steps > 1) refuse_once(file.place_of(*file.find("steps")), "more than one step");
  if (job.reference.proof() == ValueProof::slices)
    refuse_once(file.place_of(*file.find("reference")), "a reference that has only a `graph`");
  tasks::check_repetition(plan);
}

}  // namespace

Lowering read_tasks_form(const ScenarioFile& file, const Setting& setting) {
  if (const Node* node = file.find("schedule"))
    file.refuse(*node, "`schedule` does not apply to `tasks`, whose edges and lanes are their schedule");
  if (const Node* node = file.find("execution")) file.refuse(*node, "`execution` applies only to a `graph`");
  const std::uint32_t steps = read_count(file, "steps", setting);
  References references = read_references(file, setting, steps);
  if (!references.graph && read_count(file, "microbatches", setting) != 1)
    file.refuse(*file.find("microbatches"), "`microbatches` does not apply to `tasks`; give tasks `acts`");

  const auto job =
      std::make_shared<Job>(read_tasks(*long_script(file, *file.find("tasks"), "tasks", setting.limits),
                                       setting, references.graph ? &*references.graph : nullptr));
  job->plan.steps = steps;
  job->plan.repeats = choice_at(file, "repeats", std::array<std::string_view, 2>{"true", "false"}) == 0;
  job->client = id_at<Client>(choice_at(file, "client", tasks::client_names));
  job->reference = Reference(
      std::move(references.program),
      references.graph ? std::make_shared<const Graph>(std::move(references.graph->graph)) : nullptr);
  if (acts_per_step(job->plan) * steps > setting.limits.tasks.most)
    file.refuse(*file.find("steps"), setting.limits.tasks.refusal("a run of " + counted(steps, "step")));
  check_repetition(file, *job);
  validate(*job);
  return [job](const Picker&) { return *job; };
}

}  // namespace rehearse::detail
