#include "commands/capture.h"

#include <fmt/core.h>
#include <wordexp.h>

#include <memory>
#include <set>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/pictures.h"
#include "cli/progress.h"
#include "commands/program/executable.h"
#include "commands/program/outer_job.h"

namespace rehearse::detail {
namespace {

struct CaptureArguments {
  CaptureOptions options;
  PictureOptions pictures;
  std::set<std::string> flags;  // That were given.
};

void refuse_flags_of_the_other_kind(const CaptureArguments& given, const std::string& name) {
  if (!given.options.is_program) {
    if (given.flags.contains("--gpus"))
      throw InputError("--gpus is not for a PyTorch script, whose ranks have one each");
    for (const char* flag : {"--reference", "--set"}) {
      if (given.flags.contains(flag))
        throw InputError(
            fmt::format("{} is for a program that has marks; for a PyTorch script, use --eager", flag));
    }
    return;
  }
  if (given.flags.contains("--set") && !given.options.reference_path)
    throw InputError("--set changes a param of the --reference, and none is given");
  for (const char* flag : {"--shapes-only", "--eager", "--eager-args", "--python", "--backend"}) {
    if (given.flags.contains(flag))
      throw InputError(fmt::format("{} is only for a PyTorch script, and {} is not one", flag, ticked(name)));
  }
}

int capture_and_print(const CaptureArguments& given, const Arguments& arguments) {
  refuse_flags_of_the_other_kind(given, arguments.paths[0]);
  const CheckResult result = [&] {
    ProgressLine line;
    CaptureOptions options = given.options;
    options.proof.draw = drawing_for(given.pictures, arguments);
    if (options.is_program)
      options.proof.search.progress = [&](const Effort& effort) {
        line.show(counted(effort.runs, "run") + " checked");
      };
    return capture_script(arguments.paths, options);
  }();
  return present(result, given.pictures, arguments);
}

int lead_outer_job(CaptureArguments given, std::uint32_t ranks, const Arguments& arguments) {
  const auto job = given.options.outer_job = std::make_shared<OuterJob>(ranks);
  int status = exit_success;
  try {
    if (given.flags.contains("-n") && given.options.ranks != ranks) {
      throw InputError(fmt::format("-n is {}, but the job was started with {}; leave -n out",
                                   given.options.ranks, counted(ranks, "rank")));
    }
    given.options.ranks = ranks;
    status = capture_and_print(given, arguments);
  } catch (const std::exception& error) {
    status = print_error(error, arguments.json);
  }
  std::fflush(stdout);
  job->leave(status);
  return status;
}

int run_capture(CaptureArguments& given, const Arguments& arguments) {
  given.options.is_program = !given.options.is_module && !is_python_script(arguments.paths[0]);
  const std::optional<OuterPlace> place = given.options.is_program ? outer_place() : std::nullopt;
  // A job of one rank may be only the shell from which the user asks for more.
  if (!place || (place->ranks == 1 && given.flags.contains("-n"))) return capture_and_print(given, arguments);
  if (place->rank == 0) return lead_outer_job(given, place->ranks, arguments);
  try {
    return serve_outer_job(*place, arguments.paths, Seconds(given.options.timeout_seconds));
  } catch (const std::exception& error) {
    return print_error(error, false);
  }
}

std::uint64_t gpu_bytes_in(const std::string& value) {
  const std::optional<std::uint64_t> bytes = bytes_in(value);
  if (!bytes || *bytes == 0)
    throw InputError("--gpu-memory takes a size such as 40GiB, not " + ticked(value));
  return *bytes;
}

std::vector<std::string> eager_arguments_in(const std::string& value) {
  wordexp_t split{};
  if (wordexp(value.c_str(), &split, WRDE_NOCMD) != 0)
    throw InputError("--eager-args takes arguments that are quoted as in a shell, not " + ticked(value));
  std::vector<std::string> words(split.we_wordv, split.we_wordv + split.we_wordc);
  wordfree(&split);
  return words;
}

std::vector<Flag> capture_flags(CaptureOptions& options) {
  const Flag ranks{"-n", "N", "How many ranks to start (default 2)",
                   [&](const std::string& value) { options.ranks = whole_number("-n", value, 1); }};
  const Flag module =
      switch_flag("-m", "PROGRAM is the name of a module, as for `python -m`", options.is_module);
  const Flag nodes{"--nodes", "K", "Spread the ranks over this many machines (default 1)",
                   [&](const std::string& value) { options.nodes = whole_number("--nodes", value, 1); }};
  const Flag memory{"--gpu-memory", "BYTES", "What each virtual GPU holds (default 80GiB)",
                    [&](const std::string& value) { options.gpu_bytes = gpu_bytes_in(value); }};
  const Flag gpus{"--gpus", "N",
                  "How many virtual GPUs a program's ranks see (default\ntwo for each rank, and at least 4)",
                  [&](const std::string& value) {
                    constexpr std::uint64_t most = 1024;
                    options.gpus = whole_number("--gpus", value, 1);
                    if (options.gpus > most) throw InputError(fmt::format("--gpus takes at most {}", most));
                  }};
  const Flag shapes =
      switch_flag("--shapes-only", "Compute nothing large, so that a model can have its\nreal size",
                  options.is_shapes_only);
  const Flag eager = switch_flag(
      "--eager", "Also run the script on one rank, and compare each\nstep's gradients and parameters",
      options.is_eager);
  const Flag eager_arguments{"--eager-args", "'ARGS'", "As --eager, with these arguments for that run",
                             [&](const std::string& value) {
                               options.is_eager = true;
                               options.eager_arguments = eager_arguments_in(value);
                             }};
  const Flag python{"--python", "PROGRAM", "The Python that has PyTorch (default python3)",
                    [&](const std::string& value) { options.python = value; }};
  const Flag out = output_flag("--out", "FILE",
                               "Keep the recording: a call log or, if the name ends in\n.yaml, a scenario",
                               options.recording_path, FileKind::recording);
  const Flag timeout{
      "--timeout", "SECONDS", "Stop when no rank has made a call for this long\n(default 60)",
      [&](const std::string& value) { options.timeout_seconds = seconds_in("--timeout", value, false); }};
  SearchOptions& search = options.proof.search;
  Flag budget = budget_flag(search.budget);
  budget.help =
      "How long to search, and to run the job again with other\nchoices: 20 runs, or 30s, 5m, 2h (default: "
      "256 runs of "
      "a\nprogram, none begun after 2m; 8 runs of a script)";
  const Flag runs{
      "--runs", "N",
      "Run the job at most this often, as --budget N does\n(default for threads that have marks: 20)",
      [&](const std::string& value) { search.budget = {.runs = whole_number("--runs", value, 1)}; }};
  const Flag reference{
      "--reference", "FILE",
      "A graph scenario: the owners and the values that a\nprogram's marked feeds and fetches must have",
      [&](const std::string& value) { options.reference_path = value; }};
  Flag set = set_flag(options.read);
  set.help = "Change one of the reference's params (repeatable)";
  Flag seed = seed_flag(options.seed);
  seed.help =
      "Seeds a program's random runs and its threads' order,\nand picks the rank and step at which a "
      "script's\nbranch is turned "
      "(default 0)";
  return {ranks,
          module,
          nodes,
          gpus,
          memory,
          shapes,
          eager,
          eager_arguments,
          reference,
          set,
          python,
          out,
          timeout,
          backend_flag(options.read),
          assume_flag(search.assume),
          strict_flag(search.strict),
          budget,
          runs,
          seed,
          trace_flag(options.proof.trace)};
}

}  // namespace

Command capture_command() {
  const auto given = std::make_shared<CaptureArguments>();
  CaptureOptions& options = given->options;
  std::vector<Flag> flags =
      with_limits(options.read.limits, with_pictures(given->pictures, capture_flags(options)));
  flags.push_back(limit_flag(options.processes));
  for (Flag& flag : flags) {
    flag.apply = [given, name = flag.name, apply = flag.apply](const std::string& value) {
      given->flags.insert(name);
      apply(value);
    };
  }
  return {.name = "capture",
          .summary = "Run an MPI, NCCL or PyTorch job without GPUs, and check every order of its calls",
          .examples = R"(  rehearse capture -n 4 ./solver grid.in
  rehearse capture -n 4 python3 uses_mpi4py.py
  mpirun -n 4 rehearse capture ./solver grid.in
  rehearse capture -n 4 train.py --steps 3
  rehearse capture -n 8 --shapes-only --out train.calls -m trainer.main)",
          .path_name = "PROGRAM...",
          .path_help = "Any program, or a PyTorch script that ends in .py.\nAll that follows it goes to it",
          .flags = std::move(flags),
          .run = [given](const Arguments& arguments) { return run_capture(*given, arguments); },
          .passes_on_the_rest = true};
}

}  // namespace rehearse::detail
