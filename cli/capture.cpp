#include "commands/capture.h"

#include <wordexp.h>

#include <memory>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/pictures.h"

namespace rehearse::detail {
namespace {

struct CaptureArguments {
  CaptureOptions options;
  PictureOptions pictures;
};

int capture_and_print(CaptureArguments& given, const Arguments& arguments) {
  given.options.proof.draw = drawing_for(given.pictures, arguments);
  return present(capture_script(arguments.paths, given.options), given.pictures, arguments);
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
      switch_flag("-m", "SCRIPT is the name of a module, as for `python -m`", options.is_module);
  const Flag nodes{"--nodes", "K", "Spread the ranks over this many machines (default 1)",
                   [&](const std::string& value) { options.nodes = whole_number("--nodes", value, 1); }};
  const Flag memory{"--gpu-memory", "BYTES", "What each virtual GPU holds (default 80GiB)",
                    [&](const std::string& value) { options.gpu_bytes = gpu_bytes_in(value); }};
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
      "How long to search, and to run again with a branch\nturned: 20 runs, or 30s, 5m, 2h (default: 8 such "
      "runs)";
  Flag seed = seed_flag(options.seed);
  seed.help = "Picks the rank and step at which a branch is turned\n(default 0)";
  return {ranks,
          module,
          nodes,
          memory,
          shapes,
          eager,
          eager_arguments,
          python,
          out,
          timeout,
          backend_flag(options.read),
          assume_flag(search.assume),
          strict_flag(search.strict),
          budget,
          seed,
          trace_flag(options.proof.trace)};
}

}  // namespace

Command capture_command() {
  const auto given = std::make_shared<CaptureArguments>();
  auto& [options, pictures] = *given;
  std::vector<Flag> flags = with_limits(options.read.limits, with_pictures(pictures, capture_flags(options)));
  flags.push_back(limit_flag(options.processes));
  return {.name = "capture",
          .summary = "Run a PyTorch job on virtual GPUs, and check every order of what it did",
          .examples = R"(  rehearse capture -n 4 train.py --steps 3
  rehearse capture -n 8 --shapes-only --out train.calls -m trainer.main)",
          .path_name = "SCRIPT...",
          .path_help = "The script. All that follows it goes to the script",
          .flags = std::move(flags),
          .run = [given](const Arguments& arguments) { return capture_and_print(*given, arguments); },
          .passes_on_the_rest = true};
}

}  // namespace rehearse::detail
