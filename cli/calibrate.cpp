#include "commands/calibrate.h"

#include <memory>

#include "base/files.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/rank.h"
#include "commands/run.h"
#include "formats/scenario/cluster.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int calibrate_and_print(const std::optional<std::string>& out_path, const Arguments& arguments) {
  return on_ranks_printing(
      arguments, ExecutionOptions{}.timeout_seconds, [] { return calibration_ranks; },
      [&](Team& team) -> int {
        const std::optional<Hardware> hardware = calibrate_on_team(team);
        if (!hardware) return exit_success;
        const std::string text = cluster_file_text(*hardware);
        if (out_path) write_file(*out_path, text, FileKind::cluster);
        print(arguments.json ? plan_as_json("cluster", text) : text);
        return exit_success;
      });
}

}  // namespace

Command calibrate_command() {
  const auto given = std::make_shared<std::optional<std::string>>();
  return {
      .name = "calibrate",
      .summary = "Measure this machine on two MPI ranks, and print it as a cluster file",
      .examples = R"(  rehearse calibrate --out here.cluster
  rehearse sim graph.yaml --cluster here.cluster)",
      .flags = {output_flag("--out", "FILE", "Also write the cluster file here", *given, FileKind::cluster)},
      .run = [given](const Arguments& arguments) { return calibrate_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
