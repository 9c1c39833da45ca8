#include "api/replay.h"

#include "cli/flags.h"
#include "cli/output.h"

namespace rehearse::detail {

Command replay_command() {
  return {.name = "replay",
          .summary = "Repeat a saved run in the simulator, from its trace alone",
          .examples = R"(  rehearse check exchange.yaml --trace exchange.trace
  rehearse replay exchange.trace)",
          .path_name = "TRACE",
          .path_help = "A trace that check, sim or run saved",
          .flags = with_limits({json_flag()}),
          .run = [](const Arguments& arguments) {
            return print_result(replay_file(arguments.paths[0], arguments.options.read.limits),
                                arguments.json);
          }};
}

}  // namespace rehearse::detail
