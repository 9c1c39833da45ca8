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
  return [program, reference, setting](const Picker& picker) {
    Job job = lower_program(*program, setting, picker);
    job.reference = Reference(reference);
    return job;
  };
}

}  // namespace rehearse::detail
