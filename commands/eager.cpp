#include "commands/eager.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "record/log/amend.h"
#include "record/log/log_file.h"

namespace rehearse::detail {
namespace {

using call_log::ReferenceResult;

std::string fields_of_doubt(ReferenceDoubt doubt) {
  std::string fields;
  call_log::Encoder{fields}(ReferenceResult{.doubt = doubt});
  return fields;
}

// Returns the fields of a `ReferenceResult`. The reference itself compares, since it has PyTorch at hand.
std::string run_reference(std::span<const std::string> command, CaptureOptions capture,
                          const std::string& jobs_folder, const std::string& folder) {
  std::vector<std::string> words(command.begin(),
                                 capture.eager_arguments ? command.begin() + 1 : command.end());
  if (const auto& own = capture.eager_arguments) words.insert(words.end(), own->begin(), own->end());
  capture.ranks = capture.nodes = 1;
  capture.gpu_bytes = std::max(capture.gpu_bytes, CaptureOptions().gpu_bytes);  // It holds all the shards.
  const RecordedScript reference = record_script(
      words, capture, {{{"REHEARSE_VALUES", folder}, {"REHEARSE_VALUES_OF_JOB", jobs_folder}}, true});
  const std::optional<std::uint32_t> ranks = call_log::ranks_if_whole(*reference.log, capture.read.limits);
  if (ranks.value_or(0) > 1) return fields_of_doubt(ReferenceDoubt::several_ranks);
  std::string fields;
  std::ifstream part(folder + "/comparison", std::ios::binary);
  call_log::read_part(Rank{0}, part, [&](const call_log::Framed& record) { fields = record.fields; });
  if (ranks && !fields.empty()) return fields;
  if (!reference.output.empty()) fmt::print(stderr, "The run on one rank printed:\n{}", reference.output);
  return fields_of_doubt(ReferenceDoubt::reference_failed);
}

}  // namespace

RecordedScript record_with_reference(std::span<const std::string> command, const CaptureOptions& capture,
                                     ScriptRun run) {
  RecordedScript job;
  in_temporary_folder([&](const std::string& folder) {
    for (const char* name : {"/job", "/reference"}) std::filesystem::create_directory(folder + name);
    if (!capture.is_shapes_only) run.variables["REHEARSE_VALUES"] = folder + "/job";
    job = record_script(command, capture, run);
    // Otherwise nothing is proved anyway, and the values mean little.
    if (!call_log::ranks_if_whole(*job.log, capture.read.limits)) return;
    const std::string fields = capture.is_shapes_only
                                   ? fields_of_doubt(ReferenceDoubt::shapes_only)
                                   : run_reference(command, capture, folder + "/job", folder + "/reference");
    ReferenceResult comparison;
    call_log::Decoder{fields}(comparison);
    const auto amended = std::make_shared<std::stringstream>();
    call_log::add_comparison(*job.log, comparison, capture.read.limits, *amended);
    job.log = amended;
  });
  return job;
}

}  // namespace rehearse::detail
