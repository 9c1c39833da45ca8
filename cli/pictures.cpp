#include "cli/pictures.h"

#include <limits>

#include "base/files.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "report/html.h"
#include "report/perfetto.h"
#include "report/timeline/text_timeline.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t width_of_a_pipe = 100;

// What a script reads does not change unless it asks.
bool prints_timeline(const PictureOptions& pictures, const Arguments& arguments) {
  return !arguments.json && (pictures.timeline || (terminal_width() && !pictures.is_sweep));
}

std::string command_line(const Arguments& arguments) {
  std::string line;
  for (const std::string& word : arguments.words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

}  // namespace

std::vector<Flag> with_pictures(PictureOptions& pictures, std::vector<Flag> flags) {
  for (Flag flag :
       {output_flag("--report", "FILE.html", "Write a page with the timeline, the findings and memory",
                    pictures.report_path, FileKind::page),
        output_flag("--perfetto", "FILE.json", "Write the timeline as a trace that Perfetto opens",
                    pictures.perfetto_path, FileKind::perfetto),
        switch_flag("--timeline", "Print a small job's timeline even where the output is\nnot a terminal",
                    pictures.timeline)}) {
    flag.group = "Pictures";
    flags.push_back(std::move(flag));
  }
  return flags;
}

DrawOptions drawing_for(const PictureOptions& pictures, const Arguments& arguments) {
  if (pictures.report_path || pictures.perfetto_path) return {std::numeric_limits<std::uint64_t>::max()};
  return {prints_timeline(pictures, arguments) ? most_acts_in_a_terminal : 0};
}

int present(const Result& result, const PictureOptions& pictures, const Arguments& arguments) {
  const auto& [report, perfetto, timeline, is_sweep] = pictures;
  if (result.checked.ranks == 0) {
    if (report || perfetto || timeline) std::fputs("note: there is no run to draw\n", stderr);
    return print_result(result, arguments.json);
  }
  if (prints_timeline(pictures, arguments)) {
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
