#include <fmt/core.h>

#include "formats/scenario/form.h"
#include "formats/scenario/program/program.h"

namespace rehearse::detail {

Lowering read_program_form(const ScenarioFile& file, const Setting& setting) {
  for (const std::string_view key : {"steps", "microbatches"}) {
    if (const yaml::Node* node = file.find(key); node && node->text != "1") {
      file.refuse(
          *node, fmt::format(
                     "`{}` does not apply to a `program`; put the number in `params` and loop over it", key));
    }
  }
  if (const yaml::Node* node = file.find("schedule")) {
    file.refuse(*node, "`schedule` does not apply to a `program`, whose calls are its schedule");
  }
  for (const std::string_view key : {"client", "repeats", "execution"}) {
    if (const yaml::Node* node = file.find(key))
      file.refuse(*node, fmt::format("`{}` does not apply to a `program`", key));
  }
  const auto program = file.script_at("program", setting.limits);
  const auto script = file.script_at("reference", setting.limits);
  const auto reference =
      script ? std::make_shared<const ReferenceProgram>(lower_reference(*script, setting)) : nullptr;
  const auto shared = std::make_shared<const Setting>(setting);
  const auto lower = [program, reference, shared](const Picker& picker) {
    Job job = lower_program(*program, *shared, picker);
    job.reference = Reference(reference);
    return job;
  };
  const auto fold = [program, reference, shared](std::size_t most_cohorts) -> OrObstacle<FoldedJob> {
    if (reference) return Obstacle{Obstacle::Why::reference};
    return fold_program(*program, *shared, most_cohorts);
  };
  return FoldableLowering{lower, setting.rank_count, fold,
                          [program, shared] { return fewest_tasks_in_a_sample(*program, *shared); }};
}

}  // namespace rehearse::detail
