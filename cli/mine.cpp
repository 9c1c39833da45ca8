#include "commands/mine.h"

#include <fmt/core.h>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

int mine_and_print(const Arguments& arguments) {
  if (arguments.out_path.value_or("").empty()) throw InputError("`mine` needs --out DIR");
  const MiningSummary summary =
      mine(arguments.paths[0], arguments.out_path.value_or(""), arguments.mining, arguments.options.read);
  print(arguments.json ? as_json(summary) : as_text(summary, paint_for(stdout)));
  return exit_success;
}

Flag length_flag(const char* name, std::string_view help, std::uint32_t MiningOptions::*member,
                 std::uint64_t most) {
  return {name, "N", fmt::format("{} (default {})", help, MiningOptions{}.*member),
          [=](Arguments& arguments, const std::string& value) {
            const std::uint64_t number = whole_number(name, value, 2);
            if (number > most) throw InputError(fmt::format("{} can be {} at most", name, most));
            arguments.mining.*member = static_cast<std::uint32_t>(number);
          }};
}

}  // namespace

Command mine_command() {
  const Flag out{"--out", "DIR", "Write DIR/subgraph_<hash>_<count>/scenario.yaml",
                 [](Arguments& arguments, const std::string& value) { arguments.out_path = value; }};
  Flag set = set_flag();
  set.help = "Give a symbolic size (repeatable)";
  return {.name = "mine",
          .summary = "Write the subgraphs that recur in models as scenarios",
          .examples = R"(  rehearse mine model.onnx --out blocks
  rehearse mine samples --out blocks --min-length 4 --max-length 15)",
          .path_name = "PATH",
          .path_help = "An ONNX model, a GraphNet sample, or a folder of them",
          .flags = with_limits(
              {json_flag(), out, set,
               length_flag("--window", "The most that one fold joins", &MiningOptions::window, 1024),
               length_flag("--min-length", "The fewest operators in a subgraph", &MiningOptions::min_length,
                           16384),
               length_flag("--max-length", "The most operators in a subgraph", &MiningOptions::max_length,
                           16384)}),
          .run = mine_and_print};
}

}  // namespace rehearse::detail
