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
#include "record/log/lower.h"
#include "record/log/parts.h"
#include "record/log/scenario_text.h"

namespace rehearse::detail {
namespace {

// The program brings its own `rehearse_torch`, so any Python with PyTorch will do.
Variables launcher_variables(const CaptureOptions& capture) {
  // Counts, token ids and losses are smaller than this, and the host's decisions depend on them.
  constexpr std::uint64_t most_bytes_of_shapes_only = 1 << 17;
  Variables variables{{"REHEARSE_GPU_LIBRARIES", virtual_gpu_folder()},
                      {"REHEARSE_GPU_BYTES", std::to_string(capture.gpu_bytes)}};
  if (capture.is_shapes_only)
    variables["REHEARSE_GPU_MOST_COMPUTED"] = std::to_string(most_bytes_of_shapes_only);
  if (const std::string folder = python_folder(); std::filesystem::exists(folder + "/rehearse_torch")) {
    const char* own = std::getenv("PYTHONPATH");
    variables["PYTHONPATH"] = own && *own ? fmt::format("{}:{}", own, folder) : folder;
  }
  return variables;
}

std::vector<std::string> launcher_words(std::span<const std::string> command, const CaptureOptions& capture,
                                        const std::string& folder) {
  std::vector<std::string> words{capture.python,
                                 "-u",
                                 "-m",
                                 "rehearse_torch._launch",
                                 folder,
                                 std::to_string(capture.ranks),
                                 std::to_string(capture.nodes),
                                 fmt::format("{}", capture.timeout_seconds),
                                 capture.is_module ? "module" : "script"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

// The launcher leaves either `refusal`, or `ranks` with the name of each rank's process on a line.
std::vector<std::vector<std::string>> parts_in(const std::string& folder, const CaptureOptions& capture) {
  const Limit& bytes = capture.read.limits.file_bytes;
  if (std::filesystem::exists(folder + "/refusal")) {
    const std::string refusal = read_file(folder + "/refusal", bytes);
    const std::string cause = refusal.substr(refusal.find(' ') + 1);
    if (refusal.starts_with("input")) throw InputError(cause);
    throw MachineError(cause);
  }
  if (!std::filesystem::exists(folder + "/ranks")) {
    throw MachineError(
        fmt::format("cannot record with {}; give --python one that has PyTorch", ticked(capture.python)));
  }
  std::vector<std::vector<std::string>> parts;
  std::istringstream lines(read_file(folder + "/ranks", bytes));
  for (std::string name; std::getline(lines, name);)
    parts.push_back({fmt::format("{}/{}.part", folder, name), fmt::format("{}/{}.ending", folder, name)});
  return parts;
}

std::shared_ptr<std::stringstream> record_script(std::span<const std::string> command,
                                                 const CaptureOptions& capture) {
  auto log = std::make_shared<std::stringstream>();
  in_temporary_folder([&](const std::string& folder) {
    run_child(launcher_words(command, capture, folder), launcher_variables(capture));
    const std::vector<std::vector<std::string>> parts = parts_in(folder, capture);
    forget_interrupt();  // Ctrl-C ends the script, and what it has recorded is still checked.
    call_log::join_parts(parts, *log);
  });
  return log;
}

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
  if (!capture.is_module) read_file(command[0], limits.file_bytes);
  const std::string name = capture.recording_path.value_or("the recording");
  if (has_schedule_ending(name) || model::is_model_path(name))
    throw InputError(name +
                     ": that is the name of another format; end it in .calls, or in .yaml for a scenario");
  const std::shared_ptr<std::stringstream> log = record_script(command, capture);
  if (capture.recording_path) keep_recording(*log, name, limits);

  const Scenario scenario = call_log::open_log(log, name, capture.read.backend, limits);
  CheckResult result = check_scenario(scenario, capture.proof, limits);
  result.dialect = Dialect::torch;

  if (result.verdict == Verdict::proved)
    result.notes.emplace_back("this covers the calls that were recorded, and no branch that was not taken");
  return result;
}

}  // namespace rehearse::detail
