#include "cli/pictures.h"

#include <limits>

#include "base/files.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "report/html.h"
#include "report/json.h"
#include "report/perfetto.h"
#include "report/text.h"
#include "report/timeline/text_timeline.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t width_of_a_pipe = 100;

// What a script reads does not change unless it asks.
bool prints_timeline(const PictureOptions& pictures, const Arguments& arguments) {
  return !arguments.json && (pictures.timeline || (terminal_width() && !pictures.is_sweep));
}

// It comes before the report, so that the finding is what stays on the screen.
void print_timeline(const Timeline* timeline, bool was_asked_for) {
  const bool is_small = timeline && timeline->spans.size() <= most_acts_in_a_terminal;
  const std::string text =
      is_small ? as_text(*timeline, terminal_width().value_or(width_of_a_pipe), paint_for(stdout)) : "";
  if (!text.empty()) print(text + "\n");
  if (text.empty() && was_asked_for) print("note: the timeline does not fit here; --report draws it\n\n");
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

template <class JobResult>
int present(const JobResult& result, const PictureOptions& pictures, const Arguments& arguments) {
  if (prints_timeline(pictures, arguments) && result.checked.ranks > 0)
    print_timeline(result.timeline.get(), pictures.timeline);
  if (pictures.report_path && result.timeline) {
    JobResult rest = result;
    rest.findings.clear();
    write_file(*pictures.report_path,
               as_html(result, *result.timeline, as_text(rest, {}), command_line(arguments)), FileKind::page);
  }
  if (pictures.perfetto_path && result.timeline)
    write_file(*pictures.perfetto_path, as_perfetto(result, *result.timeline), FileKind::perfetto);
  if ((pictures.report_path || pictures.perfetto_path) && !result.timeline)
    std::fputs("note: there is no run to draw\n", stderr);
  print(arguments.json ? as_json(result) : as_text(result, paint_for(stdout)));
  return status_of(result.verdict);
}

template int present(const CheckResult&, const PictureOptions&, const Arguments&);
template int present(const SimResult&, const PictureOptions&, const Arguments&);
template int present(const RunResult&, const PictureOptions&, const Arguments&);
template int present(const ReplayResult&, const PictureOptions&, const Arguments&);
template int present(const DiagnoseResult&, const PictureOptions&, const Arguments&);

}  // namespace rehearse::detail
