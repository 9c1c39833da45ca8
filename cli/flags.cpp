#include "cli/flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "commands/sweep.h"

namespace rehearse::detail {
namespace {

SearchBudget budget_in(const std::string& value) {
  constexpr double most_seconds = 1e9;
  if (!value.empty() && value.find_first_not_of("0123456789") == std::string::npos)
    return {.runs = whole_number("--budget", value, 1)};
  if (const auto seconds = quantity_in(value, Quantity::wait); seconds && *seconds > 0)
    return {.seconds = std::min(*seconds, most_seconds)};
  throw InputError(
      fmt::format("--budget needs a number of runs, or a time such as 30s, 5m or 2h, not {}", ticked(value)));
}

}  // namespace

Flag json_flag() {
  return {"--json", "", "Print one JSON object and nothing else",
          [](Arguments& arguments, const std::string&) { arguments.json = true; }};
}

Flag backend_flag() {
  return {"--backend", "NAME",
          "Whose rules apply: nccl, nccl-lazy, gloo or mpi. Default: the\nfile's, or nccl; gloo for `sim` of "
          "a compute-only schedule",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.read.backend = backend_named(value);
          }};
}

Flag assume_flag() {
  return {"--assume", "MODEL",
          "Use only this model: unbuffered, buffered, fused_batches\nor one_call_at_a_time (repeatable)",
          [](Arguments& arguments, const std::string& value) {
            for (std::size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
              end = value.find(',', begin);
              arguments.options.assume.push_back(model_named(value.substr(begin, end - begin)));
            }
          }};
}

Flag strict_flag() {
  return {"--strict", "", "Check every model that applies, all as errors",
          [](Arguments& arguments, const std::string&) { arguments.options.strict = true; }};
}

Flag set_flag() {
  return {"--set", "NAME=VALUE", "Change one of the scenario's params (repeatable)",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.read.params.push_back(name_and_value("--set", value));
          }};
}

Flag seed_flag() {
  return {"--seed", "N", "Decides picks, ties and random inputs (default 0)",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.seed = whole_number("--seed", value, 0);
          }};
}

Flag budget_flag() {
  return {
      "--budget", "RUNS|TIME",
      "How long to search: 50000 runs, or 30s, 5m, 2h\n(default: a few seconds' worth of work)",
      [](Arguments& arguments, const std::string& value) { arguments.options.budget = budget_in(value); }};
}

Flag threads_flag() {
  return {"--threads", "N", "Default: one for each core", [](Arguments& arguments, const std::string& value) {
            constexpr std::uint64_t most = 1024;
            arguments.options.threads = std::min(whole_number("--threads", value, 1), most);
          }};
}

Flag sweep_flag() {
  return {"--sweep", "NAME=A..B", "Try each value of a param, or of a list such as 2,4,8\n(repeatable)",
          [](Arguments& arguments, const std::string& value) {
            const auto [name, values] = name_and_value("--sweep", value);
            arguments.options.sweeps.push_back(sweep_of(name, values));
          }};
}

Flag fault_flag() {
  return {
      "--fault", "SPEC",
      "Inject TYPE:KEY=VALUE,... in place of the file's faults:\n"
      "late_host:rank,delay     slow_rank:rank,factor\n"
      "slow_link:rank,peer,delay     jitter:rank,delay\n"
      "stall:rank,line,task,step,skip,delay\n"
      "crash:rank,line,task,step,skip   or none (repeatable)",
      [](Arguments& arguments, const std::string& value) { arguments.options.read.faults.push_back(value); }};
}

Flag feed_flag() {
  return {"--feed", "NAME=FILE", "Take an input from a .npy or ONNX .pb file (repeatable)",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.run.feeds.push_back(name_and_value("--feed", value));
          }};
}

Flag out_flag() {
  return {"--out", "DIR", "Write each fetch as DIR/NAME.rankR.stepK.npy",
          [](Arguments& arguments, const std::string& value) { arguments.options.run.out_folder = value; }};
}

Flag trace_flag() {
  return {"--trace", "FILE", "Save the trace here, whatever the verdict",
          [](Arguments& arguments, const std::string& value) { arguments.options.trace_path = value; }};
}

Flag memory_limit_flag() {
  return {"--memory-limit", "BYTES", "The most that a rank may hold, such as 4096 or 80GiB",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.read.memory_limit = bytes_in(value);
            if (!arguments.options.read.memory_limit)
              throw InputError(
                  fmt::format("--memory-limit needs a size such as 4096 or 80GiB, not {}", ticked(value)));
          }};
}

Flag shrink_flag() {
  return {"--shrink", "FILE", "Cut the first error down to a small scenario, and\nwrite that here",
          [](Arguments& arguments, const std::string& value) { arguments.options.shrink_path = value; }};
}

Flag real_flag(const std::string& help) {
  return {"--real", "", help, [](Arguments& arguments, const std::string&) { arguments.is_real = true; }};
}

Flag device_flag() {
  return {"--device", "NAME", "What to compute on: cpu (default) or cuda",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.run.device = device_named(value);
          }};
}

Flag graph_file_flag() {
  return {"--graph-file", "PATH",
          "Load the compiled plan from PATH_<key>.graph if it is\nthere and fits, and else save it there",
          [](Arguments& arguments, const std::string& value) {
            if (value.empty()) throw InputError("--graph-file needs a path");
            arguments.options.graph_file.stem = value;
          }};
}

Flag graph_file_device_flag() {
  return {"--graph-file-device", "NAME", "What a loaded plan runs on, whatever --device says",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.graph_file.device = device_named(value);
          }};
}

Flag timeout_flag() {
  return {"--timeout", "SECONDS", "Stop when nothing has moved on any rank for this long\n(default 10)",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.run.timeout_seconds = seconds_in("--timeout", value, false);
          }};
}

Flag processes_flag() {
  return limit_flag(RunOptions{}.processes,
                    [](Arguments& arguments) -> Limit& { return arguments.options.run.processes; });
}

Flag limit_flag(const Limit& usual, const std::function<Limit&(Arguments&)>& limit_in) {
  const auto apply = [=](Arguments& arguments, const std::string& value) {
    const std::uint64_t most = whole_number(usual.flag, value, 1);
    if (most > usual.ceiling)
      throw InputError(fmt::format("{} can be {} at most", usual.flag, with_commas(usual.ceiling)));
    limit_in(arguments).most = most;
  };
  return {std::string(usual.flag), "N", fmt::format("Default: {} {}", with_commas(usual.most), usual.unit),
          apply, "Limits"};
}

std::vector<Flag> with_limits(std::vector<Flag> flags) {
  for (Limit Limits::*member : {&Limits::file_bytes, &Limits::nesting, &Limits::script_steps, &Limits::ranks,
                                &Limits::tasks, &Limits::tensor_bytes}) {
    flags.push_back(limit_flag(Limits{}.*member, [=](Arguments& arguments) -> Limit& {
      return arguments.options.read.limits.*member;
    }));
  }
  return flags;
}

std::uint64_t whole_number(std::string_view flag, const std::string& value, std::uint64_t least) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size() || number < least) {
    throw InputError(
        fmt::format("{} needs a whole number of {} or more, not {}", flag, least, ticked(value)));
  }
  return number;
}

double seconds_in(std::string_view flag, const std::string& value, bool may_be_zero) {
  const bool has_unit = !value.empty() && std::isalpha(static_cast<unsigned char>(value.back())) != 0;
  const std::optional<double> seconds = quantity_in(has_unit ? value : value + "s", Quantity::wait);
  if (!seconds || (*seconds == 0 && !may_be_zero)) {
    throw InputError(fmt::format("{} needs a number of seconds, {}, not {}", flag,
                                 may_be_zero ? "0 or more" : "above 0", ticked(value)));
  }
  return *seconds;
}

std::pair<std::string, std::string> name_and_value(std::string_view flag, const std::string& value) {
  const std::size_t equals = value.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw InputError(fmt::format("{} needs a name, `=` and a value, not {}", flag, ticked(value)));
  return {value.substr(0, equals), value.substr(equals + 1)};
}

}  // namespace rehearse::detail
