#include "commands/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/files.h"
#include "base/text.h"
#include "exec/supervisor/installation.h"
#include "record/log/parts.h"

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

std::string end_of_output(const std::string& path) {
  constexpr std::streamoff most_bytes = 1 << 14;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(std::streamoff{file.tellg()} - most_bytes, 0));
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

}  // namespace

RecordedScript record_script(std::span<const std::string> command, const CaptureOptions& capture,
                             const ScriptRun& run) {
  RecordedScript recorded;
  in_temporary_folder([&](const std::string& folder) {
    const std::string output = folder + "/output";
    Variables variables = run.variables;
    variables.merge(launcher_variables(capture));
    if (run.is_silent) variables["REHEARSE_OUTPUT"] = output;
    run_child(launcher_words(command, capture, folder), variables);
    const std::vector<std::vector<std::string>> parts = parts_in(folder, capture);
    forget_interrupt();  // Ctrl-C ends the script, and what it has recorded is still checked.
    call_log::join_parts(parts, *recorded.log);
    if (run.is_silent) recorded.output = end_of_output(output);
  });
  return recorded;
}

}  // namespace rehearse::detail
