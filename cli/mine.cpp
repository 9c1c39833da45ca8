#include "commands/mine.h"

#include <fmt/core.h>

#include <memory>

#include "base/error.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "report/json.h"

namespace rehearse::detail {
namespace {

struct MineArguments {
  MiningOptions options;
  ReadOptions read;
  std::optional<std::string> folder;
};

int mine_and_print(const MineArguments& given, const Arguments& arguments) {
  if (!given.folder) throw InputError("`mine` needs --out DIR");
  const MiningSummary summary = mine(arguments.paths[0], *given.folder, given.options, given.read);
  print(arguments.json ? as_json(summary) : as_text(summary, paint_for(stdout)));
  return exit_success;
}

Flag length_flag(const char* name, std::string_view help, std::uint32_t& length, std::uint64_t most) {
  return {name, "N", fmt::format("{} (default {})", help, length),
          [name, most, &length](const std::string& value) {
            const std::uint64_t number = whole_number(name, value, 2);
            if (number > most) throw InputError(fmt::format("{} can be {} at most", name, most));
            length = static_cast<std::uint32_t>(number);
          }};
}

}  // namespace

Command mine_command() {
  const auto given = std::make_shared<MineArguments>();
  auto& [options, read, folder] = *given;
  Flag set = set_flag(read);
  set.help = "Give a symbolic size (repeatable)";
  const std::vector flags{
      output_flag("--out", "DIR", "Write a folder DIR/subgraph_<hash>_<count> for each", folder,
                  std::nullopt),
      set, length_flag("--window", "The most that one fold joins", options.window, 1024),
      length_flag("--min-length", "The fewest operators in a subgraph", options.min_length, 16384),
      length_flag("--max-length", "The most operators in a subgraph", options.max_length, 16384)};
  return {.name = "mine",
          .summary = "Write the subgraphs that recur in models as scenarios and as models",
          .examples = R"(  rehearse mine model.onnx --out blocks
  rehearse mine samples --out blocks --min-length 4 --max-length 15)",
          .path_name = "PATH",
          .path_help = "An ONNX model, a GraphNet sample, or a folder of them",
          .flags = with_limits(read.limits, flags),
          .run = [given](const Arguments& arguments) { return mine_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
