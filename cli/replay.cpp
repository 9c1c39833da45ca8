#include "commands/replay.h"

#include <memory>

#include "cli/flags.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "cli/rank.h"
#include "cli/stepper.h"
#include "commands/drawing.h"
#include "commands/reenact.h"
#include "commands/run.h"
#include "commands/shrink.h"
#include "exec/supervisor/launcher.h"
#include "report/snapshot.h"

namespace rehearse::detail {
namespace {

struct ReplayArguments {
  Limits limits;
  PictureOptions pictures;
  bool is_real = false;
  // In the simulator.
  bool steps = false;
  std::optional<std::string> until;
  std::vector<Rank> ranks;
  std::optional<std::string> shrink_path;
  // On real ranks.
  ExecutionOptions execution;
  bool holds = false;
  Limit processes = usual_process_limit;
};

int reenact_and_print(const Trace& trace, const ReplayArguments& given, const Arguments& arguments) {
  if (given.execution.trace.path || given.execution.fetches.folder)
    throw InputError("--trace and --out are not for the trace of a program");
  ReenactOptions options{given.execution.timeout_seconds, given.execution.draw, given.processes,
                         given.limits};
  std::optional<int> status;
  if (given.holds)
    options.while_held = [&](const RunResult& result) {
      status = present(result, given.pictures, arguments);
    };
  const RunResult result = reenact(trace, arguments.paths[0], options);
  return status ? *status : present(result, given.pictures, arguments);
}

int replay_for_real(ReplayArguments& given, const Arguments& arguments) {
  const std::string& path = arguments.paths[0];
  if (given.steps || given.until || given.shrink_path)
    throw InputError("--real cannot go with --step, --until or --shrink");
  given.execution.draw = drawing_for(given.pictures, arguments);
  if (!launched_rank()) {
    const Trace trace = read_trace(path, given.limits);
    if (trace.reenactment) return reenact_and_print(trace, given, arguments);
  }
  const auto prepare = [&] {
    Trace trace = prepare_forced_run(path, given.limits);
    if (trace.reenactment)
      throw InputError(path + ": the replay of a program starts its own ranks, so run it without mpirun");
    if (given.holds) throw InputError("--hold is only for the trace of a program, which `capture` saves");
    return trace;
  };
  return on_ranks(
      arguments, given.pictures, given.execution.timeout_seconds,
      [&] { return processes_for(prepare(), path, given.processes); },
      [&](Team& team) { return run_on_team(team, prepare(), path, given.execution, given.limits); });
}

// As JSON, what was asked for goes into the result. As text, it is printed before that.
void look_into(const Trace& trace, const ReplayArguments& given, bool json, ReplayResult& result) {
  const Playback playback(trace, given.limits);
  const std::size_t event = given.until ? playback.find(*given.until) : 0;
  if (given.until) result.snapshot = std::make_shared<const Snapshot>(playback.after(event, given.ranks));
  if (json) {
    for (std::size_t next = event + 1; given.steps && next <= playback.size(); ++next)
      result.events.push_back(playback.text_of(next));
    return;
  }
  if (given.until) print(as_text(*result.snapshot, paint_for(stdout)));
  if (given.steps) step_through(playback, event, given.ranks);
  print("\n");
}

int replay_and_print(ReplayArguments& given, const Arguments& arguments) {
  if (given.is_real) return replay_for_real(given, arguments);
  if (given.holds) throw InputError("--hold needs --real, since a replay starts no process");
  if (given.execution.trace.path)
    throw InputError("--trace needs --real, since a replay is the run that it was given");
  if (given.execution.fetches.folder) throw InputError("--out needs --real, since a replay fetches nothing");
  const Trace trace = read_trace(arguments.paths[0], given.limits);
  ReplayResult result = replay_trace(trace, given.limits);
  result.timeline = draw_record(trace, 0, drawing_for(given.pictures, arguments), result);
  if (given.shrink_path)
    result.shrunk = shrink_to_file(*trace.job, trace.model, given.limits, *given.shrink_path, result);
  if (given.steps || given.until) look_into(trace, given, arguments.json, result);
  return present(result, given.pictures, arguments);
}

std::vector<Flag> replay_flags(ReplayArguments& given) {
  const Flag step = switch_flag(
      "--step", "Go through the events one at a time, or list them if\nstandard input is empty", given.steps);
  const Flag until{
      "--until", "EVENT",
      "Show each rank's queues and buffers after this event:\nits number, words from its text, or `end`",
      [&](const std::string& value) { given.until = value; }};
  const Flag rank{"--rank", "N", "Show only this rank (repeatable)", [&](const std::string& value) {
                    given.ranks.push_back(
                        id_at<Rank>(std::min<std::uint64_t>(whole_number("--rank", value, 0), unbounded)));
                  }};
  const Flag real = switch_flag(
      "--real", "Force the same order on real MPI ranks. For the trace\nof a program, run that program again",
      given.is_real);
  const Flag hold = switch_flag(
      "--hold", "Keep a program's ranks that hang or fail alive for a\ndebugger, until Ctrl-C", given.holds);
  return {step,
          until,
          rank,
          shrink_flag(given.shrink_path),
          real,
          hold,
          timeout_flag(given.execution.timeout_seconds),
          out_flag(given.execution.fetches),
          trace_flag(given.execution.trace)};
}

}  // namespace

Command replay_command() {
  const auto given = std::make_shared<ReplayArguments>();
  std::vector<Flag> flags = with_limits(given->limits, with_pictures(given->pictures, replay_flags(*given)));
  flags.push_back(limit_flag(given->processes));
  return {.name = "replay",
          .summary = "Repeat a saved run from its trace alone, in the simulator or on real ranks",
          .examples = R"(  rehearse replay exchange.trace
  rehearse replay exchange.trace --until end
  rehearse replay schedule.trace --until 0SEND_F2 --step
  rehearse replay race.trace --real
  rehearse replay solver.trace --real --hold)",
          .path_name = "TRACE",
          .path_help = "A trace that check, capture, sim or run saved",
          .flags = std::move(flags),
          .run = [given](const Arguments& arguments) { return replay_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
