#include "commands/reenact.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "commands/check.h"
#include "commands/drawing.h"
#include "commands/program_run.h"
#include "commands/replay.h"
#include "plan/causes/cause.h"
#include "record/log/idle_listener.h"
#include "record/log/lower.h"
#include "record/log/mpi/standstill.h"

namespace rehearse::detail {
namespace {

constexpr const char* real_log_name = "the recording";

class LastCalls : public call_log::IdleListener {
 public:
  using IdleListener::on;

  explicit LastCalls(const call_log::Declarations& declared) : declared_(declared) {}

  StackId of(Rank rank) const { return stacks_[rank]; }

  void begin_rank(Rank /*rank*/) override { stacks_.add(none<StackId>); }
  void on(const call_log::MessageCall& messages, call_log::HandleId /*handle*/) override { note(messages); }
  void on(const call_log::CollectiveCall& collective, call_log::HandleId /*handle*/) override {
    note(collective);
  }
  void on(const call_log::HostWait& wait) override { note(wait); }
  void on(const call_log::GroupMaking& making) override { note(making); }
  void on(const call_log::MpiRecord& record) override {
    std::visit([this](const auto* own) { note(*own); }, record);
  }

 private:
  template <class T>
  void note(const T& record) {
    if constexpr (requires { record.call; }) {
      note(record.call);
    } else if constexpr (requires { record.test; }) {
      note(record.test);
    } else if constexpr (requires { record.stack; }) {
      stacks_.items.back() = declared_.stack_of(record.stack);
    }
  }

  const call_log::Declarations& declared_;
  Table<Rank, StackId> stacks_;
};

std::vector<RealRank> real_ranks_of(const RecordedProgram& recorded, const Limits& limits) {
  using State = RealRank::State;
  call_log::LogReader reader(*recorded.log, real_log_name, limits);
  const call_log::Declarations& declared = reader.declared();
  LastCalls last_calls(declared);
  const call_log::Outcome outcome = reader.read(last_calls);
  std::vector<RealRank> ranks;
  for (const RankProcess& process : recorded.processes) {
    const Rank rank = id_at<Rank>(ranks.size());
    RealRank own{.process = process.id, .is_alive = process.is_alive, .cause = process.failure};
    own.state = !own.cause.empty()   ? State::failed
                : !own.is_alive      ? State::ended
                : process.is_waiting ? State::waits
                                     : State::runs;
    StackId stack = own.state == State::ended ? none<StackId> : last_calls.of(rank);
    const auto failure = std::ranges::find(outcome.failures, rank, &call_log::Failure::rank);
    if (failure != outcome.failures.end()) {
      own.state = State::failed;
      own.cause = failure->detail;
      stack = failure->stack;
    }
    if (stack != none<StackId>) {
      const call_log::SourceLine& line = declared[declared.line_of(stack)];
      own.file = declared[line.file];
      own.line = line.number;
    }
    ranks.push_back(std::move(own));
  }
  return ranks;
}

RealRun::Outcome outcome_of(const RecordedProgram& recorded, const std::vector<RealRank>& ranks) {
  const auto count = [&](RealRank::State state) {
    return std::ranges::count(ranks, state, &RealRank::state);
  };
  if (count(RealRank::State::failed) > 0) return RealRun::Outcome::fails;
  if (recorded.is_stuck) return RealRun::Outcome::hangs;
  return count(RealRank::State::ended) == std::ssize(ranks) ? RealRun::Outcome::ends_well
                                                            : RealRun::Outcome::stopped;
}

bool is_cycle_at(const Finding& finding, const std::vector<RealRank>& ranks) {
  const auto* cycle = cause_if<causes::WaitCycle>(finding);
  return cycle && std::ranges::all_of(cycle->stops, [&](const causes::Stop& stop) {
           return std::ranges::all_of(stop.ranks, [&](Rank rank) {
             return index(rank) < ranks.size() && ranks[index(rank)].state == RealRank::State::waits &&
                    ranks[index(rank)].line == stop.place.location.line;
           });
         });
}

// The log of a run that hangs ends at the calls that wait, so their partners seem to be missing. The trace
// has the calls that would have come next, and explains the hang if the ranks wait where it says.
void explain_by_trace(const Trace& trace, const ReenactOptions& options, RunResult& result) {
  const auto lacks_partner = [](const Finding& finding) {
    return cause_if<causes::MissingPartner>(finding) != nullptr;
  };
  if (!std::ranges::all_of(result.findings, lacks_partner)) return;
  std::vector<Finding> cycles = replay_trace(trace, options.limits).findings;
  std::erase_if(cycles, [&](const Finding& finding) { return !is_cycle_at(finding, result.real->ranks); });
  if (cycles.empty()) return;
  result.findings = std::move(cycles);
  result.timeline = draw_record(trace, 0, options.draw, result);
}

// The check of the log explains what has happened. What it finds of other orders is left out.
RunResult judge_reenactment(const Trace& trace, const RecordedProgram& recorded,
                            const ReenactOptions& options) {
  using Outcome = RealRun::Outcome;
  RealRun real{.ranks = real_ranks_of(recorded, options.limits)};
  real.outcome = outcome_of(recorded, real.ranks);
  const CheckResult checked =
      check_scenario(call_log::open_log(recorded.log, real_log_name, std::nullopt, options.limits),
                     {.trace = {.is_saved = false}, .draw = options.draw}, options.limits);
  RunResult result{checked};
  result.timeline = checked.timeline;
  std::erase_if(result.findings, [&](const Finding& finding) {
    if (finding.severity != Severity::error) return true;
    // A send that is stuck has not been buffered, so its message is not lost either.
    const bool needs_buffering =
        finding.kind == Kind::mismatch && finding.under == std::vector{Model::buffered};
    if (real.outcome == Outcome::hangs)
      return needs_buffering || (finding.kind != Kind::hang && finding.kind != Kind::mismatch);
    return real.outcome != Outcome::fails || finding.kind == Kind::hang;
  });
  if (real.outcome == Outcome::hangs && result.findings.empty()) {
    real.outcome = Outcome::stopped;
    result.remarks.clear();
    result.notes.emplace_back(
        "the ranks wait only for answers that the trace forces; the program has gone another way, perhaps by "
        "the time or by chance");
  }
  for (auto& [kind, coverage] : result.checked.properties) {
    const bool is_shown = std::ranges::count(result.findings, kind, &Finding::kind) > 0;
    if (!is_shown && coverage != Coverage::skipped) coverage = Coverage::sampled;
  }
  result.verdict = real.outcome == Outcome::ends_well ? Verdict::passed
                   : real.outcome == Outcome::stopped ? Verdict::inconclusive
                                                      : Verdict::violated;
  if (real.outcome == Outcome::ends_well) {
    result.gaps.clear();
    result.remarks.clear();
    result.notes.emplace_back(
        "that does not clear the program: a wrong value need not stop it, and it may have changed since the "
        "trace was saved");
  }
  result.real = std::move(real);
  if (result.real->outcome == Outcome::hangs) explain_by_trace(trace, options, result);
  return result;
}

std::vector<call_log::Forcing> forcings_in(const Reenactment& reenactment, const std::string& path) try {
  if (reenactment.command.empty()) throw call_log::BadRecord("it has no command");
  std::vector<call_log::Forcing> forcings;
  for (const std::string& script : reenactment.scripts) call_log::Decoder{script}(forcings.emplace_back());
  return forcings;
} catch (const call_log::BadRecord& error) {
  throw InputError(fmt::format("{}: what it says of its program is damaged: {}", path, error.what()));
}

class FolderVisit {
 public:
  FolderVisit(const std::string& folder, const std::string& trace_path) {
    if (chdir(folder.c_str()) == 0) return;
    throw InputError(fmt::format("{}: its program ran in {}, which cannot be entered: {}", trace_path,
                                 printable(folder), std::strerror(errno)));
  }
  FolderVisit(const FolderVisit&) = delete;
  FolderVisit& operator=(const FolderVisit&) = delete;
  ~FolderVisit() {
    std::error_code ignored;
    std::filesystem::current_path(home_, ignored);
  }

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
};

void announce(const Reenactment& reenactment) {
  std::string line;
  for (const std::string& word : reenactment.command) line += " " + printable(shell_word(word));
  fmt::print(stderr, "rehearse: running on {}, in {}:{}\n", counted(reenactment.scripts.size(), "rank"),
             printable(reenactment.folder), line);
}

}  // namespace

RunResult reenact(const Trace& trace, const std::string& path, const ReenactOptions& options) {
  const Reenactment& reenactment = trace.reenactment.value();
  ProgramRun run{.forcings = forcings_in(reenactment, path)};
  if (run.forcings.size() > options.processes.most) {
    throw InputError(fmt::format(
        "{}: {}", path, options.processes.refusal("a run of " + counted(run.forcings.size(), "rank"))));
  }
  std::optional<FolderVisit> visit(std::in_place, reenactment.folder, path);
  run.is_stuck = [&](const std::shared_ptr<std::stringstream>& log, double seconds) {
    return call_log::is_stuck(*log, options.limits, seconds);
  };
  std::optional<RunResult> result;
  if (options.while_held) {
    run.hold = [&](const RecordedProgram& recorded) {
      result = judge_reenactment(trace, recorded, options);
      result->real->is_held = true;
      visit.reset();  // Reports are written where the user is.
      options.while_held(*result);
    };
  }
  const CaptureOptions capture{.ranks = run.forcings.size(),
                               .nodes = reenactment.nodes,
                               .gpu_bytes = reenactment.gpu_bytes,
                               .gpus = reenactment.gpus,
                               .is_program = true,
                               .timeout_seconds = options.timeout_seconds};
  announce(reenactment);
  const RecordedProgram recorded = record_program(reenactment.command, capture, run);
  return result ? *std::move(result) : judge_reenactment(trace, recorded, options);
}

}  // namespace rehearse::detail
