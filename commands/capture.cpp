#include "commands/capture.h"

#include <fmt/core.h>

#include <sstream>

#include "base/files.h"
#include "commands/capture_program.h"
#include "commands/check.h"
#include "commands/eager.h"
#include "commands/open.h"
#include "commands/recording.h"
#include "commands/turned_branches.h"
#include "formats/models/read_model.h"
#include "record/log/lower.h"
#include "record/log/scenario_text.h"

namespace rehearse::detail {
namespace {

void keep_recording(std::stringstream& log, const std::string& path, const Limits& limits) {
  if (!has_yaml_ending(path)) return write_file(path, log.view(), FileKind::recording);
  write_file(path, call_log::as_scenario(log, path, limits), FileKind::recording);
}

}  // namespace

CheckResult capture_script(std::span<const std::string> command, const CaptureOptions& capture) {
  if (capture.ranks > capture.processes.most) throw InputError(capture.processes.refusal("-n"));
  const Limits& limits = capture.read.limits;
  if (capture.ranks % capture.nodes != 0)
    throw InputError(
        fmt::format("--nodes {} does not divide the {} ranks of -n, which counts those of all nodes",
                    capture.nodes, capture.ranks));

  const std::string name = capture.recording_path.value_or("the recording");
  if (has_schedule_ending(name) || model::is_model_path(name))
    throw InputError(name +
                     ": that is the name of another format; end it in .calls, or in .yaml for a scenario");
  if (capture.is_program) return capture_program(command, capture);
  if (!capture.is_module) read_file(command[0], limits.file_bytes);
  const std::shared_ptr<std::stringstream> log =
      (capture.is_eager ? record_with_reference(command, capture) : record_script(command, capture)).log;
  if (capture.recording_path) keep_recording(*log, name, limits);

  const Scenario scenario = call_log::open_log(log, name, capture.read.backend, limits);
  CheckResult result = check_scenario(scenario, capture.proof, limits);
  result.dialect = Dialect::torch;
  turn_branches(command, capture, *log, result);

  if (result.verdict == Verdict::proved)
    result.notes.emplace_back("this covers the calls that were recorded, and no branch that was not taken");
  if (capture.is_shapes_only)
    result.notes.emplace_back("under --shapes-only, values are not checked and no branch is turned");
  return result;
}

}  // namespace rehearse::detail
