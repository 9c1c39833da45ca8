#include "commands/capture.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/files.h"
#include "base/text.h"
#include "commands/check.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/launcher.h"
#include "formats/scenario/scenario.h"

namespace rehearse::detail {
namespace {

struct Recording {
  std::string scenario;
  std::string ending;  // "whole", "cut_short" or "stopped".
  std::vector<std::string> notes;
};

// The program brings its own `rehearse_torch`, so any Python with PyTorch will do.
Variables python_variables() {
  const std::string folder = python_folder();
  if (!std::filesystem::exists(folder + "/rehearse_torch")) return {};
  const char* own = std::getenv("PYTHONPATH");
  return {{"PYTHONPATH", own && *own ? fmt::format("{}:{}", own, folder) : folder}};
}

Recording record_script(std::span<const std::string> command, const CaptureOptions& capture,
                        const Limit& bytes) {
  Recording recording;
  in_temporary_folder([&](const std::string& folder) {
    std::vector<std::string> words{capture.python,
                                   "-m",
                                   "rehearse_torch._launch",
                                   folder,
                                   std::to_string(capture.ranks),
                                   fmt::format("{}", capture.timeout_seconds)};
    words.insert(words.end(), command.begin(), command.end());
    run_child(std::move(words), python_variables());
    if (!std::filesystem::exists(folder + "/ending")) {
      throw MachineError(
          fmt::format("cannot record with {}; give --python one that has PyTorch and rehearse-torch",
                      ticked(capture.python)));
    }
    forget_interrupt();  // Ctrl-C ends the script, and what it has recorded is still checked.
    recording.scenario = read_file(folder + "/recording.yaml", bytes);
    std::istringstream lines(read_file(folder + "/ending", bytes));
    std::getline(lines, recording.ending);
    for (std::string line; std::getline(lines, line);) recording.notes.push_back(line);
  });
  return recording;
}

}  // namespace

Result capture_script(std::span<const std::string> command, const CaptureOptions& capture) {
  if (capture.ranks > capture.processes.most) throw InputError(capture.processes.refusal("-n"));
  read_file(command[0], capture.read.limits.file_bytes);
  const Recording recording = record_script(command, capture, capture.read.limits.file_bytes);
  if (capture.recording_path) write_file(*capture.recording_path, recording.scenario, FileKind::recording);

  const auto source =
      std::make_shared<const Source>(capture.recording_path.value_or("recording.yaml"), recording.scenario);
  Scenario scenario = read_scenario(source, capture.read);
  // A rank that was stopped may only have been slow, and might yet have made the call that others wait for.
  const Extent extent = recording.ending == "whole"     ? Extent::whole
                        : recording.ending == "stopped" ? Extent::cut_off
                                                        : Extent::died;
  scenario.lower = [extent, lower = std::move(scenario.lower)](const Picker& picker) {
    Job job = lower(picker);
    for (RankPlan& rank : job.plan.ranks) rank.extent = extent;
    return job;
  };
  Result result = check_scenario(scenario, capture.proof, capture.read.limits);
  result.dialect = Dialect::torch;
  result.notes.insert(result.notes.end(), recording.notes.begin(), recording.notes.end());
  if (result.verdict == Verdict::proved)
    result.notes.emplace_back(
        "this covers the calls that were recorded, on one CUDA stream, and no branch that was not taken");
  return result;
}

}  // namespace rehearse::detail
