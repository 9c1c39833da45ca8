#include "commands/replay.h"

#include "cli/flags.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "cli/rank.h"
#include "cli/stepper.h"
#include "commands/drawing.h"
#include "commands/run.h"
#include "commands/shrink.h"
#include "commands/traces.h"
#include "report/snapshot.h"

namespace rehearse::detail {
namespace {

int replay_for_real(const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  if (arguments.replay.steps || arguments.replay.until || arguments.options.shrink_path)
    throw InputError("--real cannot go with --step, --until or --shrink");
  const auto prepare = [&] { return prepare_forced_run(path, arguments.options); };
  return on_ranks(
      arguments, [&] { return processes_for(prepare(), path, arguments.options); },
      [&](Team& team) { return run_on_team(team, prepare(), path, arguments.options); });
}

int replay(const Arguments& arguments) {
  if (arguments.is_real) return replay_for_real(arguments);
  const auto& [steps, until, ranks] = arguments.replay;
  const JobOptions& options = arguments.options;
  if (options.trace_path)
    throw InputError("--trace needs --real, since a replay is the run that it was given");
  require_different_files(arguments.paths[0], options.shrink_path);
  const Trace trace = read_trace(arguments.paths[0], options.read.limits);
  Result result = replay_trace(trace, options.read.limits);
  draw_record(trace, options, result);
  if (options.shrink_path) shrink_to_file(*trace.job, trace.model, options, result);
  if (!steps && !until) return present(result, arguments);

  const Playback playback(trace, options.read.limits);
  const std::size_t event = until ? playback.find(*until) : 0;
  if (until) result.snapshot = std::make_shared<const Snapshot>(playback.after(event, ranks));
  if (arguments.json) {
    for (std::size_t next = event + 1; steps && next <= playback.size(); ++next)
      result.events.push_back(playback.text_of(next));
    return present(result, arguments);
  }
  if (until) print(as_text(*result.snapshot, paint_for(stdout)));
  if (steps) step_through(playback, event, ranks);
  print("\n");
  return present(result, arguments);
}

}  // namespace

Command replay_command() {
  const Flag step{"--step", "",
                  "Go through the events one at a time, or list them if\nstandard input is empty",
                  [](Arguments& arguments, const std::string&) { arguments.replay.steps = true; }};
  const Flag until{
      "--until", "EVENT",
      "Show each rank's queues and buffers after this event:\nits number, words from its text, or `end`",
      [](Arguments& arguments, const std::string& value) { arguments.replay.until = value; }};
  const Flag rank{"--rank", "N", "Show only this rank (repeatable)",
                  [](Arguments& arguments, const std::string& value) {
                    arguments.replay.ranks.push_back(
                        id_at<Rank>(std::min<std::uint64_t>(whole_number("--rank", value, 0), unbounded)));
                  }};
  return {.name = "replay",
          .summary = "Repeat a saved run from its trace alone, in the simulator or on real ranks",
          .examples = R"(  rehearse replay exchange.trace
  rehearse replay exchange.trace --until end
  rehearse replay schedule.trace --until 0SEND_F2 --step
  rehearse replay race.trace --real)",
          .path_name = "TRACE",
          .path_help = "A trace that check, sim or run saved",
          .flags = with_limits({json_flag(), step, until, rank, shrink_flag(),
                                real_flag("Force the same order on real MPI ranks"), timeout_flag(),
                                out_flag(), trace_flag(), processes_flag()}),
          .run = replay};
}

}  // namespace rehearse::detail
