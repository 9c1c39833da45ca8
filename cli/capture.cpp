#include "commands/capture.h"

#include "cli/flags.h"
#include "cli/pictures.h"

namespace rehearse::detail {

Command capture_command() {
  const Flag ranks{"-n", "N", "How many ranks to start (default 2)",
                   [](Arguments& arguments, const std::string& value) {
                     arguments.capture.ranks = whole_number("-n", value, 1);
                   }};
  const Flag python{"--python", "PROGRAM", "The Python that has PyTorch (default python3)",
                    [](Arguments& arguments, const std::string& value) { arguments.capture.python = value; }};
  const Flag out{
      "--out", "FILE", "Keep the recording, which is a scenario",
      [](Arguments& arguments, const std::string& value) { arguments.capture.recording_path = value; }};
  const Flag timeout{"--timeout", "SECONDS", "Stop when no rank has made a call for this long\n(default 60)",
                     [](Arguments& arguments, const std::string& value) {
                       arguments.capture.timeout_seconds = seconds_in("--timeout", value, false);
                     }};
  return {.name = "capture",
          .summary = "Record a torch.distributed script on the CPU, and check it under NCCL's rules",
          .examples = R"(  rehearse capture -n 4 train.py --steps 3
  rehearse capture -n 2 --backend nccl-lazy --out recording.yaml train.py)",
          .path_name = "SCRIPT...",
          .path_help = "The script. All that follows it goes to the script",
          .flags = with_limits({ranks, python, out, timeout, json_flag(), backend_flag(), assume_flag(),
                                strict_flag(), budget_flag(), trace_flag(), processes_flag()}),
          .run =
              [](const Arguments& arguments) {
                return present(capture_script(arguments.paths, arguments.capture, arguments.options),
                               arguments);
              },
          .passes_on_the_rest = true};
}

}  // namespace rehearse::detail
