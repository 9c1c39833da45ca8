#include "api/simulate.h"
#include "cli/flags.h"
#include "cli/pictures.h"

namespace rehearse::detail {

Command sim_command() {
  return {.name = "sim",
          .summary = "Simulate one timed run, and report its makespan, bubble and memory",
          .examples = R"(  rehearse sim schedule.csv
  rehearse sim schedule.csv --fault slow_rank:rank=2,factor=1.5
  rehearse sim pipeline.yaml --set stages=16 --seed 7 --trace run.trace)",
          .path_name = "FILE",
          .path_help = "A scenario (.yaml), a pipeline schedule (.csv) or a model (.onnx)",
          .flags = with_limits({json_flag(), backend_flag(), assume_flag(), set_flag(), sweep_flag(),
                                seed_flag(), fault_flag(), memory_limit_flag(), trace_flag(), feed_flag(),
                                out_flag(), graph_file_flag()}),
          .run = [](const Arguments& arguments) {
            return present(simulate_file(arguments.paths[0], arguments.options), arguments);
          }};
}

}  // namespace rehearse::detail
