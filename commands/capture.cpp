#include "commands/capture.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/files.h"
#include "base/text.h"
#include "commands/check.h"
#include "commands/open.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/launcher.h"
#include "formats/models/read_model.h"
#include "record/log/log_file.h"
#include "record/log/lower.h"
#include "record/log/scenario_text.h"

namespace rehearse::detail {
namespace {

struct Recording {
  std::shared_ptr<std::stringstream> log = std::make_shared<std::stringstream>();
  std::vector<std::string> advice;
};

// The program brings its own `rehearse_torch`, so any Python with PyTorch will do.
Variables python_variables() {
  const std::string folder = python_folder();
  if (!std::filesystem::exists(folder + "/rehearse_torch")) return {};
  const char* own = std::getenv("PYTHONPATH");
  return {{"PYTHONPATH", own && *own ? fmt::format("{}:{}", own, folder) : folder}};
}

// gloo only stands in for NCCL, which is what the recorder names too.
void join_parts(const std::string& folder, std::uint32_t ranks, std::ostream& out) {
  call_log::LogWriter log(out, {ranks, Backend::nccl});
  for (const Rank rank : IdRange<Rank>{0, ranks}) {
    for (const std::string_view name : {"part", "ending"}) {
      std::ifstream part(fmt::format("{}/{}_{}", folder, name, index(rank)), std::ios::binary);
      log.add_part(rank, part);
    }
  }
  log.finish();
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
    if (!std::filesystem::exists(folder + "/advice")) {
      throw MachineError(
          fmt::format("cannot record with {}; give --python one that has PyTorch and rehearse-torch",
                      ticked(capture.python)));
    }
    forget_interrupt();  // Ctrl-C ends the script, and what it has recorded is still checked.
    join_parts(folder, static_cast<std::uint32_t>(capture.ranks), *recording.log);
    std::istringstream lines(read_file(folder + "/advice", bytes));
    for (std::string line; std::getline(lines, line);) recording.advice.push_back(line);
  });
  return recording;
}

void keep_recording(const Recording& recording, const std::string& path, const Limits& limits) {
  if (!has_yaml_ending(path)) return write_file(path, recording.log->view(), FileKind::recording);
  write_file(path, call_log::as_scenario(*recording.log, path, limits), FileKind::recording);
}

}  // namespace

CheckResult capture_script(std::span<const std::string> command, const CaptureOptions& capture) {
  if (capture.ranks > capture.processes.most) throw InputError(capture.processes.refusal("-n"));
  const Limits& limits = capture.read.limits;
  read_file(command[0], limits.file_bytes);
  const std::string name = capture.recording_path.value_or("the recording");
  if (has_schedule_ending(name) || model::is_model_path(name))
    throw InputError(name +
                     ": that is the name of another format; end it in .calls, or in .yaml for a scenario");
  const Recording recording = record_script(command, capture, limits.file_bytes);
  if (capture.recording_path) keep_recording(recording, name, limits);

  const Scenario scenario = call_log::open_log(recording.log, name, capture.read.backend, limits);
  CheckResult result = check_scenario(scenario, capture.proof, limits);
  result.dialect = Dialect::torch;
  result.notes.insert(result.notes.end(), recording.advice.begin(), recording.advice.end());
  if (result.verdict == Verdict::proved)
    result.notes.emplace_back(
        "this covers the calls that were recorded, on one CUDA stream, and no branch that was not taken");
  return result;
}

}  // namespace rehearse::detail
