#include "commands/calibrate.h"

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/rank.h"
#include "formats/scenario/cluster.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int calibrate_and_print(const Arguments& arguments) {
  return on_ranks_printing(
      arguments, [] { return calibration_ranks; },
      [&](Team& team) -> int {
        const std::optional<Hardware> hardware = calibrate_on_team(team);
        if (!hardware) return exit_success;
        const std::string text = cluster_file_text(*hardware);
        if (arguments.out_path) write_file(*arguments.out_path, text, FileKind::cluster);
        print(arguments.json ? plan_as_json("cluster", text) : text);
        return exit_success;
      });
}

}  // namespace

Command calibrate_command() {
  const Flag out{"--out", "FILE", "Also write the cluster file here",
                 [](Arguments& arguments, const std::string& value) { arguments.out_path = value; }};
  return {.name = "calibrate",
          .summary = "Measure this machine on two MPI ranks, and print it as a cluster file",
          .examples = R"(  rehearse calibrate --out here.cluster
  rehearse sim graph.yaml --cluster here.cluster)",
          .flags = {json_flag(), out},
          .run = calibrate_and_print};
}

}  // namespace rehearse::detail
