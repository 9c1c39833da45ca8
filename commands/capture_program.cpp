#include "commands/capture_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <ranges>

#include "base/files.h"
#include "base/text.h"
#include "commands/marked_runs.h"
#include "commands/open.h"
#include "commands/program/kernel_values.h"
#include "commands/program_run.h"
#include "plan/causes/cause.h"
#include "record/log/amend.h"
#include "record/log/encode.h"
#include "record/log/mpi/search.h"
#include "record/log/mpi/standstill.h"

namespace rehearse::detail {
namespace {

namespace mpi = call_log::mpi;

Allowance allowance_of_runs(const SearchBudget& budget) {
  constexpr std::uint64_t usual_runs = 256;
  constexpr double usual_seconds = 120;
  if (budget.runs) return {.runs = *budget.runs};
  const std::chrono::duration<double> span(budget.seconds.value_or(usual_seconds));
  return {.runs = budget.seconds ? Allowance::endless : usual_runs,
          .deadline = Allowance::Clock::now() + std::chrono::duration_cast<Allowance::Clock::duration>(span)};
}

bool has_error_of(const Result& result, Kind kind) {
  return std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && finding.kind == kind;
  });
}

// Whether ranks end badly, and nothing explains it.
bool only_crashes(const Result& result) {
  return has_error_of(result, Kind::crash) &&
         std::ranges::all_of(result.findings, [](const Finding& finding) {
           return finding.severity != Severity::error || finding.kind == Kind::crash;
         });
}

class ProgramChecker {
 public:
  ProgramChecker(std::span<const std::string> command, const CaptureOptions& capture)
      : command_(command),
        capture_(capture),
        allowance_(allowance_of_runs(capture.proof.search.budget)),
        search_(allowance_.runs, capture.seed) {}

  CheckResult run() && {
    std::optional<std::vector<call_log::Forcing>> forcings = std::vector<call_log::Forcing>();
    while (forcings) {
      take_in(make_run(*std::move(forcings)));
      if (!wants_more()) break;
      forcings = sample_.is_needed() ? std::vector<call_log::Forcing>() : search_.next();
    }
    CheckResult result = present(failing_ ? *failing_ : *shown_);
    sample_.is_needed() ? describe_sample(result) : describe_search(result);
    return result;
  }

 private:
  struct Run {
    RecordedProgram recorded;
    std::shared_ptr<call_log::ProgramJob> lowered;
    CheckResult result;
    bool has_obeyed = true;
    bool is_first = true;
  };

  RecordedProgram record(ProgramRun run) const {
    // A forced pick that cannot come about leaves its rank waiting, although the log says that it could go
    // on.
    constexpr double patience_when_forced = 5;
    run.is_stuck = [&](const std::shared_ptr<std::stringstream>& log, double seconds) {
      return call_log::is_stuck(*log, capture_.read.limits, seconds) ||
             (run.is_silent && !sample_.is_needed() && seconds >= patience_when_forced + first_seconds_);
    };
    run.thread_seed = sample_.next_seed();
    run.keeps_parts = reference_.has_value();
    return record_program(command_, capture_, run);
  }

  Run make_run(std::vector<call_log::Forcing> forcings) {
    const bool is_first = sample_.runs() == 0;
    const auto start = Allowance::Clock::now();
    Run made{.recorded = record({std::move(forcings), !is_first}), .is_first = is_first};
    if (is_first) first_seconds_ = std::chrono::duration<double>(Allowance::Clock::now() - start).count();
    lower(made);
    if (!sample_.is_needed() && !made.lowered->marks.has_threads) {
      made.has_obeyed = search_.learn(*made.lowered);
      note_picks(*made.lowered);
    }
    made.result = check_quietly(made);
    if (made.has_obeyed && !made.recorded.was_interrupted && may_hide_faults(made.lowered->job, made.result))
      look_past_kernel_values(made);
    // Ranks that had to be stopped may have taken the whole time-out.
    sample_.learn(made.lowered->marks,
                  made.result.verdict == Verdict::violated ||
                      std::ranges::any_of(made.recorded.processes, &RankProcess::is_alive));
    if (capture_.proof.search.progress)
      capture_.proof.search.progress({sample_.runs(), search_.random_runs()});
    return made;
  }

  void lower(Run& made) const {
    made.lowered = std::make_shared<call_log::ProgramJob>(call_log::lower_program(
        *made.recorded.log, log_name(), capture_.read.limits, reference_ ? &*reference_ : nullptr));
  }

  CheckResult check_quietly(const Run& made) const {
    ProofOptions quiet = proof();
    quiet.trace = {.is_saved = false};
    quiet.draw = {};
    return check_run(made, quiet);
  }

  Run trusting_kernel_values(Run made) const {
    const auto given = std::exchange(made.recorded.log, std::make_shared<std::stringstream>());
    call_log::trust_unknown_values(*given, capture_.read.limits, *made.recorded.log);
    lower(made);
    made.result = check_quietly(made);
    return made;
  }

  void look_past_kernel_values(Run& made) const {
    Run trusting = trusting_kernel_values(made);
    if (trusting.result.verdict == Verdict::violated) {
      const mpi::Execution& execution = made.lowered->execution;
      const Run other{
          record({.forcings = mpi::forcings_for(mpi::answers_of(execution), execution.ranks.size()),
                  .is_silent = true,
                  .flips_kernel_values = true})};
      made.recorded.was_interrupted = other.recorded.was_interrupted;
      if (made.recorded.was_interrupted) return;
      const Run again = trusting_kernel_values(other);
      if (fail_alike(trusting.lowered->job, trusting.result, again.lowered->job, again.result)) {
        trusting.lowered->job.picks = made.lowered->job.picks;
        made = std::move(trusting);
        return;
      }
    }
    if (std::optional<std::string> note = note_on_doubted_calls(trusting.result)) {
      made.lowered->job.omissions.push_back(*note);
      made.result.notes.push_back(*note);
    }
  }

  std::string log_name() const { return capture_.recording_path.value_or("the recording"); }

  // The budget is that of the runs, and each is checked in full.
  ProofOptions proof() const {
    ProofOptions options = capture_.proof;
    options.search.budget = {};
    options.search.progress = {};
    return options;
  }

  CheckResult check_run(const Run& made, const ProofOptions& options) const {
    const Job& job = made.lowered->job;
    const bool has_queues = std::ranges::any_of(job.plan.groups, has_streams, &Group::backend);
    const Scenario scenario{.lower = [&](const Picker&) { return job; },
                            .backend = has_queues ? Backend::nccl : Backend::mpi,
                            .is_connected = false};
    CheckResult result = check_scenario(scenario, options, capture_.read.limits);
    result.dialect = Dialect::native;
    describe_marks(made.lowered->marks, result);
    return result;
  }

  void note_picks(call_log::ProgramJob& lowered) const {
    constexpr std::size_t most_told = 8;
    for (const mpi::ChoiceId id : search_.telling_choices()) {
      if (lowered.job.picks.size() == most_told) break;
      const mpi::Choice& choice = lowered.execution.choices[id];
      lowered.job.picks.push_back(
          {choice.rank, lowered.place_of(choice).location, text_of(lowered, choice, choice.answer.value())});
    }
  }

  void take_in(Run made) {
    was_interrupted_ = made.recorded.was_interrupted;
    // Ranks that wait for a forced answer are no hang, and their run has nothing else to say.
    const bool is_telling =
        made.result.verdict == Verdict::violated && !has_error_of(made.result, Kind::hang);
    if (!made.is_first && (was_interrupted_ || (!made.has_obeyed && !is_telling))) return;
    if (made.result.verdict == Verdict::violated) {
      if (!failing_) first_failure_ = search_.runs();
      if (!failing_ || !only_crashes(made.result)) failing_ = std::move(made);
      return;
    }
    if (std::ranges::all_of(made.lowered->execution.extents,
                            [](Extent extent) { return extent == Extent::whole; }))
      passing_.push_back(mpi::answers_of(made.lowered->execution));
    // Each doubt about a run takes the proof of races, or else of all. So the run that proves the least
    // bounds every property.
    const auto weight = [](const Run& own) {
      const auto unproved =
          std::ranges::count(own.result.checked.properties | std::views::values, Coverage::sampled);
      return std::tuple(own.result.verdict == Verdict::inconclusive, unproved, own.result.findings.size());
    };
    if (!shown_ || weight(made) > weight(*shown_)) shown_ = std::move(made);
  }

  // After a crash, a run that ends well shows that the order is to blame.
  bool wants_more() const {
    constexpr std::uint64_t most_runs_after_a_crash = 12;
    if (was_interrupted_ || allowance_.less({.runs = sample_.runs()}).is_spent()) return false;
    if (sample_.is_needed()) return sample_.wants_more();
    return !failing_ || (only_crashes(failing_->result) && passing_.empty() &&
                         search_.runs() < first_failure_ + most_runs_after_a_crash);
  }

  // Blames the choice at which the run parts from the passing one that it follows the longest.
  void blame_order(call_log::ProgramJob& lowered) const {
    std::optional<std::pair<mpi::ChoiceId, call_log::Answer>> latest;
    for (const mpi::Answers& answers : passing_) {
      const auto difference = mpi::first_difference(lowered.execution, answers);
      if (difference && (!latest || difference->first > latest->first)) latest = difference;
    }
    if (!latest) return;
    const mpi::Choice& choice = lowered.execution.choices[latest->first];
    for (Finding& finding : lowered.job.findings) {
      if (finding.kind != Kind::crash) continue;
      finding.cause =
          because(causes::FailsByOrder{{choice.rank, lowered.function_of(choice), lowered.place_of(choice)},
                                       text_of(lowered, choice, choice.answer.value()),
                                       text_of(lowered, choice, latest->second),
                                       std::make_shared<const Finding>(finding)});
      finding.kind = Kind::wrong_value;
    }
    lowered.job.picks.clear();
  }

  Reenactment reenactment_of(const Run& made) const {
    const mpi::Execution& execution = made.lowered->execution;
    std::vector<call_log::Forcing> forcings =
        mpi::forcings_for(mpi::answers_of(execution), execution.ranks.size());
    Reenactment reenactment{{command_.begin(), command_.end()},
                            std::filesystem::current_path(),
                            {},
                            capture_.nodes,
                            capture_.gpus,
                            capture_.gpu_bytes};
    for (const Rank rank : execution.ranks.ids()) {
      call_log::Forcing& forcing = forcings[index(rank)];
      forcing.synchronises = has_error_of(made.result, Kind::hang);
      forcing.is_late = has_error_of(made.result, Kind::race);
      forcing.turns = made.lowered->marks.turns[rank];
      const IdRange<mpi::CallId> calls = execution.calls_of(rank);
      for (const mpi::CallId call : calls) {
        if (execution.calls[call].is_early)
          forcing.unsynchronised.push_back(id_at<call_log::RequestId>(index(call) - calls.first));
      }
      call_log::Encoder{reenactment.scripts.emplace_back()}(forcing);
    }
    return reenactment;
  }

  CheckResult present(Run& made) const {
    if (capture_.recording_path)
      write_file(*capture_.recording_path, made.recorded.log->view(), FileKind::recording);
    const bool has_failed = made.result.verdict == Verdict::violated;
    if (has_failed && !made.recorded.output.empty())
      fmt::print(stderr, "rehearse: the run that fails printed:\n{}", made.recorded.output);
    if (only_crashes(made.result) && !sample_.is_needed()) blame_order(*made.lowered);
    if (!has_failed && !capture_.proof.trace.path && capture_.proof.draw.most_acts == 0)
      return std::move(made.result);
    ProofOptions options = proof();
    options.reenactment = reenactment_of(made);
    return check_run(made, options);
  }

  void describe_sample(CheckResult& result) const {
    if (was_interrupted_ && result.verdict == Verdict::proved) conclude(result, Verdict::inconclusive);
    sample_.describe(result);
  }

  void describe_search(CheckResult& result) {
    const std::uint64_t runs = search_.runs();
    result.checked.pick_combinations = result.checked.search.runs = runs;
    result.checked.search.random_runs = search_.random_runs();
    if (runs > 1)
      result.notes.push_back(fmt::format(
          "the program ran {} times, with its side effects, and with other answers from MPI each time",
          with_commas(runs)));
    if (result.verdict == Verdict::violated) return;
    if (const std::uint64_t left = search_.runs_left(); left > 0) {
      result.notes.push_back(fmt::format(
          "{} of its choices {} tried, {} at random, and at least {} left; a larger --budget would try more",
          counted(runs, "outcome"), runs == 1 ? "was" : "were", with_commas(search_.random_runs()),
          left == 1 ? "1 is" : with_commas(left) + " are"));
    }
    if (search_.failed_runs() > 0) {
      result.notes.push_back(
          fmt::format("{} did not take the answers that were forced; the program may depend on the time, on "
                      "chance or on its own files",
                      counted(search_.failed_runs(), "run")));
    }
    if (was_interrupted_ && runs > 1) result.notes.emplace_back("the search was interrupted");
    if (!search_.is_covered() || was_interrupted_) conclude(result, Verdict::inconclusive);
    if (result.verdict == Verdict::proved)
      result.notes.emplace_back(
          "this covers these arguments and this number of ranks, and no branch that they do not take");
  }

  std::span<const std::string> command_;
  const CaptureOptions& capture_;
  Allowance allowance_;
  mpi::Search search_;
  std::optional<call_log::marks::Reference> reference_ = open_reference(capture_);
  ThreadSample sample_{capture_};
  double first_seconds_ = 0;
  bool was_interrupted_ = false;
  std::optional<Run> failing_;
  std::uint64_t first_failure_ = 0;
  std::optional<Run> shown_;  // Of those without an error, the one that has most to say.
  std::vector<mpi::Answers> passing_;
};

}  // namespace

CheckResult capture_program(std::span<const std::string> command, const CaptureOptions& capture) {
  if (capture.recording_path && has_yaml_ending(*capture.recording_path))
    throw InputError(*capture.recording_path +
                     ": a scenario cannot hold what MPI may choose; end the name in .calls");
  return ProgramChecker(command, capture).run();
}

}  // namespace rehearse::detail
