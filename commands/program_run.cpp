#include "commands/program_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "commands/program/launch.h"
#include "commands/program/outer_job.h"
#include "commands/program/watch.h"
#include "record/process/fail.h"

namespace rehearse::detail {
namespace {

// A program and its recorder.
struct Recordable {
  Executable program;
  Layer layer;
};

// A search runs one program hundreds of times, and it may take a whole run to find the layer.
Recordable& recordable(const std::string& name) {
  static std::map<std::string, Recordable> known;
  if (!known.contains(name)) {
    const Executable program = find_executable(name);
    known.emplace(name, Recordable{program, layer_for(name, program)});
  }
  return known.at(name);
}

// Throws unless the run has something to say about the program.
void require_recording(const std::string& name, const RunEnd& end, const RunFolder& folder,
                       const StartedRanks& started) {
  const std::vector<RankSighting>& ranks = end.view.ranks;
  if (end.cause == RunEnd::Cause::interrupted) return;
  if (!std::ranges::all_of(ranks, &RankSighting::has_started))
    throw MachineError("mpirun has not started the ranks" + started.launchers_words());
  const bool has_failure = std::ranges::any_of(ranks, &RankSighting::has_failed);
  if (end.cause == RunEnd::Cause::launcher_ended && !has_failure)
    throw MachineError("mpirun has ended before its ranks" + started.launchers_words());
  for (const RankSighting& rank : ranks) {
    if (!rank.has_logged_end &&
        rank.failure == fmt::format("exit status {}", recorder::machine_failure_status))
      throw MachineError(fmt::format("the ranks cannot write their files in {}", folder.path()));
  }
  if (end.cause == RunEnd::Cause::timed_out || std::ranges::any_of(ranks, &RankSighting::has_called)) return;
  const auto failed = std::ranges::find_if(ranks, &RankSighting::has_failed);
  throw InputError(fmt::format(
      "{} made no call of MPI, CUDA or NCCL{}", name,
      has_failure ? fmt::format(" before rank {} died ({})", failed - ranks.begin(), failed->failure)
                  : ", so there is nothing to check; calls are not seen if they are linked statically, or if "
                    "a script clears LD_PRELOAD"));
}

std::shared_ptr<std::stringstream> log_after(const RunEnd& end, const RunFolder& folder,
                                             double timeout_seconds) {
  using How = call_log::End::How;
  if (end.stuck_log) return end.stuck_log;
  if (end.cause == RunEnd::Cause::timed_out)
    return folder.log(end.view.ranks, How::timed_out, fmt::format("{:g}", timeout_seconds));
  return folder.log(end.view.ranks,
                    end.cause == RunEnd::Cause::interrupted ? How::interrupted : How::gave_up);
}

// One run, in the user's own job if that is still unused.
class Attempt {
 public:
  Attempt(std::span<const std::string> command, const CaptureOptions& capture, const ProgramRun& run)
      : command_(command), capture_(capture), run_(run) {
    if (capture.outer_job && !capture.outer_job->is_used()) {
      with_signals_put_off([&] { run_in(capture.outer_job->folder(), capture.outer_job.get()); });
    } else {
      in_temporary_folder([&](const std::string& path) {
        run_in({path, static_cast<std::uint32_t>(capture.ranks)}, nullptr);
      });
    }
  }

  const std::optional<std::string>& refusal() const { return refusal_; }
  const RecordedProgram& recorded() const { return recorded_; }

 private:
  void run_in(const RunFolder& folder, OuterJob* outer) {
    const Seconds timeout(capture_.timeout_seconds);
    const auto& [program, layer] = recordable(command_[0]);
    const std::string orders = prepare_ranks(folder, program.path, command_, layer, capture_, run_);
    if (outer) outer->start(command_, orders, timeout);
    StartedRanks started = outer ? StartedRanks(folder, orders, 0, run_.is_silent)
                                 : StartedRanks(folder, orders, layer, run_.is_silent);
    const RunEnd end = watch_ranks(folder, {.timeout = timeout,
                                            .lag = outer ? OuterJob::lag() : Seconds(0),
                                            .is_stuck = run_.is_stuck,
                                            .wait = [&](Seconds round) { return started.wait(round); }});
    recorded_.was_interrupted = end.cause == RunEnd::Cause::interrupted;
    recorded_.is_stuck = end.cause == RunEnd::Cause::stuck;
    for (const RankSighting& rank : end.view.ranks)
      recorded_.processes.push_back({rank.process, !rank.has_exited, rank.is_blocked, rank.failure});
    refusal_ = end.view.refusal;
    if (run_.hold && !refusal_ && !recorded_.was_interrupted) hold(end, folder, started);

    if (outer) outer->stop();
    const std::string output = started.stop();
    if (run_.is_silent) recorded_.output = output;
    forget_interrupt();  // Ctrl-C ends the program, and what it has recorded is still checked.
    if (refusal_ || is_signal_put_off()) return;
    require_recording(command_[0], end, folder, started);
    recorded_.log = log_after(end, folder, capture_.timeout_seconds);
  }

  void hold(const RunEnd& end, const RunFolder& folder, StartedRanks& started) {
    if (std::ranges::all_of(end.view.ranks, &RankSighting::has_exited)) return;
    require_recording(command_[0], end, folder, started);
    started.wait(Seconds(0.05));  // The ranks' last words come before ours.
    recorded_.log = log_after(end, folder, capture_.timeout_seconds);
    run_.hold(recorded_);
    while (!is_signal_put_off() && started.wait(Seconds(0.1))) continue;
  }

  std::span<const std::string> command_;
  const CaptureOptions& capture_;
  const ProgramRun& run_;
  RecordedProgram recorded_;
  std::optional<std::string> refusal_;
};

}  // namespace

RecordedProgram record_program(std::span<const std::string> command, const CaptureOptions& capture,
                               const ProgramRun& run) {
  constexpr std::string_view of_another_mpi = "another MPI: ";
  const std::string& name = command[0];
  const Attempt first(command, capture, run);
  const std::optional<std::string>& refusal = first.refusal();
  if (!refusal) return first.recorded();
  if (!refusal->starts_with(of_another_mpi)) throw InputError(printable(*refusal));

  const std::string library =
      refusal->substr(of_another_mpi.size(), refusal->find('\n') - of_another_mpi.size());
  recordable(name).layer = layer_for_mpi(name, library);
  const Attempt second(command, capture, run);
  if (const std::optional<std::string>& again = second.refusal())
    throw MachineError(fmt::format("{} cannot be recorded: {}", name, printable(*again)));
  return second.recorded();
}

}  // namespace rehearse::detail
