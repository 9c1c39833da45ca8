#include "cli/pictures.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/output.h"
#include "commands/traces.h"
#include "report/html.h"
#include "report/perfetto.h"
#include "report/timeline/text_timeline.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t width_of_a_pipe = 100;

void require_usable(const std::string& path, std::string_view flag, const Arguments& arguments) {
  namespace fs = std::filesystem;
  if (path.empty()) throw InputError(fmt::format("{} needs the name of a file", flag));
  require_different_files(arguments.paths[0], path);
  std::error_code missing;
  const fs::path folder = fs::path(path).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, missing))
    throw InputError(fmt::format("{} {}: there is no such folder", flag, path));
  if (fs::is_directory(path, missing)) throw InputError(fmt::format("{} {}: that is a folder", flag, path));
  const auto is_same = [&](const std::optional<std::string>& other) {
    return other && fs::absolute(*other, missing).lexically_normal() == fs::absolute(path).lexically_normal();
  };
  const auto& [report, perfetto, timeline] = arguments.pictures;
  const JobOptions& options = arguments.options;
  if (std::ranges::count_if(std::array{report, perfetto, options.trace_path, options.shrink_path}, is_same) >
      1)
    throw InputError(fmt::format("{} {}: another option names the same file", flag, path));
}

// What a script reads does not change unless it asks. A sweep has many runs, and its table says more.
bool prints_timeline(const Arguments& arguments) {
  const bool is_welcome = terminal_width() && arguments.options.sweeps.empty();
  return !arguments.json && (arguments.pictures.timeline || is_welcome);
}

std::string command_line(const Arguments& arguments) {
  std::string line;
  for (const std::string& word : arguments.words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace

Command with_pictures(Command command) {
  const std::vector<Flag> flags{
      {"--report", "FILE.html", "Write a page with the timeline, the findings and memory",
       [](Arguments& arguments, const std::string& value) { arguments.pictures.report_path = value; },
       "Pictures"},
      {"--perfetto", "FILE.json", "Write the timeline as a trace that Perfetto opens",
       [](Arguments& arguments, const std::string& value) { arguments.pictures.perfetto_path = value; },
       "Pictures"},
      {"--timeline", "", "Print a small job's timeline even where the output is\nnot a terminal",
       [](Arguments& arguments, const std::string&) { arguments.pictures.timeline = true; }, "Pictures"}};
  const auto limits = std::ranges::find_if(
      command.flags, [&](const Flag& flag) { return flag.group != command.flags[0].group; });
  command.flags.insert(limits, flags.begin(), flags.end());
  return command;
}

void prepare_pictures(const Command& command, Arguments& arguments) {
  if (std::ranges::count(command.flags, "--report", &Flag::name) == 0) return;
  const auto& [report, perfetto, timeline] = arguments.pictures;
  if (report) require_usable(*report, "--report", arguments);
  if (perfetto) require_usable(*perfetto, "--perfetto", arguments);
  arguments.options.most_drawn_acts = report || perfetto           ? std::numeric_limits<std::uint64_t>::max()
                                      : prints_timeline(arguments) ? most_acts_in_a_terminal
                                                                   : 0;
}

int present(const Result& result, const Arguments& arguments) {
  const auto& [report, perfetto, timeline] = arguments.pictures;
  if (prints_timeline(arguments)) {
    // It comes first, so that the finding is what stays on the screen.
    const bool is_small = result.timeline && result.timeline->spans.size() <= most_acts_in_a_terminal;
    const std::string text =
        is_small ? as_text(*result.timeline, terminal_width().value_or(width_of_a_pipe), paint_for(stdout))
                 : "";
    if (!text.empty()) print(text + "\n");
    if (text.empty() && timeline) print("note: the timeline does not fit here; --report draws it\n\n");
  }
  if (report) write_file(*report, as_html(result, command_line(arguments)), FileKind::page);
  if (perfetto) write_file(*perfetto, as_perfetto(result), FileKind::perfetto);
  return print_result(result, arguments.json);
}

}  // namespace rehearse::detail
