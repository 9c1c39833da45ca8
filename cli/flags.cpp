#include "cli/flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"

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

Flag backend_flag(ReadOptions& read) {
  return {"--backend", "NAME",
          "Whose rules apply: nccl, nccl-lazy, gloo or mpi. Default: the\nfile's, or nccl; gloo for `sim` of "
          "a compute-only schedule",
          [&](const std::string& value) { read.backend = backend_named(value); }};
}

Flag assume_flag(std::vector<Model>& assume) {
  return {"--assume", "MODEL",
          "Use only this model: unbuffered, buffered, first_use,\nfused_batches or one_call_at_a_time "
          "(repeatable)",
          [&](const std::string& value) {
            for (std::size_t begin = 0, end = 0; end != std::string::npos; begin = end + 1) {
              end = value.find(',', begin);
              assume.push_back(model_named(value.substr(begin, end - begin)));
            }
          }};
}

Flag strict_flag(bool& strict) {
  return switch_flag("--strict", "Check every model that applies, all as errors", strict);
}

Flag set_flag(ReadOptions& read) {
  return {"--set", "NAME=VALUE", "Change one of the scenario's params (repeatable)",
          [&](const std::string& value) { read.params.push_back(name_and_value("--set", value)); }};
}

Flag seed_flag(std::uint64_t& seed) {
  return {"--seed", "N", "Decides picks, ties and random inputs (default 0)",
          [&](const std::string& value) { seed = whole_number("--seed", value, 0); }};
}

Flag budget_flag(SearchBudget& budget) {
  return {"--budget", "RUNS|TIME",
          "How long to search: 50000 runs, or 30s, 5m, 2h\n(default: a few seconds' worth of work)",
          [&](const std::string& value) { budget = budget_in(value); }};
}

Flag threads_flag(std::uint32_t& threads) {
  return {"--threads", "N", "Default: one for each core", [&](const std::string& value) {
            constexpr std::uint64_t most = 1024;
            threads = std::min(whole_number("--threads", value, 1), most);
          }};
}

Flag sweep_flag(std::vector<Sweep>& sweeps) {
  return {"--sweep", "NAME=A..B", "Try each value of a param, or of a list such as 2,4,8\n(repeatable)",
          [&](const std::string& value) {
            const auto [name, values] = name_and_value("--sweep", value);
            sweeps.push_back(sweep_of(name, values));
          }};
}

Flag fault_flag(ReadOptions& read) {
  return {"--fault", "SPEC",
          "Inject TYPE:KEY=VALUE,... in place of the file's faults:\n"
          "late_host:rank,delay     slow_rank:rank,factor\n"
          "slow_link:rank,peer,delay     jitter:rank,delay\n"
          "stall:rank,line,task,step,skip,delay\n"
          "crash:rank,line,task,step,skip   or none (repeatable)",
          [&](const std::string& value) { read.faults.push_back(value); }};
}

Flag feed_flag(FeedFiles& files) {
  return {"--feed", "NAME=FILE", "Take an input from a .npy or ONNX .pb file (repeatable)",
          [&](const std::string& value) { files.push_back(name_and_value("--feed", value)); }};
}

Flag out_flag(FetchOptions& fetches) {
  return output_flag("--out", "DIR", "Write each fetch as DIR/NAME.rankR.stepK.npy", fetches.folder,
                     std::nullopt);
}

Flag trace_flag(TraceOptions& trace) {
  return output_flag("--trace", "FILE", "Save the trace here, whatever the verdict", trace.path,
                     FileKind::trace);
}

Flag memory_limit_flag(ReadOptions& read) {
  return {"--memory-limit", "BYTES", "The most that a rank may hold, such as 4096 or 80GiB",
          [&](const std::string& value) {
            read.memory_limit = bytes_in(value);
            if (!read.memory_limit)
              throw InputError(
                  fmt::format("--memory-limit needs a size such as 4096 or 80GiB, not {}", ticked(value)));
          }};
}

Flag shrink_flag(std::optional<std::string>& path) {
  return output_flag("--shrink", "FILE", "Cut the first error down to a small scenario, and\nwrite that here",
                     path, FileKind::shrunk_scenario);
}

Flag device_flag(Device& device) {
  return {"--device", "NAME", "What to compute on: cpu (default) or cuda",
          [&](const std::string& value) { device = device_named(value); }};
}

Flag graph_file_flag(GraphFile& graph_file) {
  return {"--graph-file", "PATH",
          "Load the compiled plan from PATH_<key>.graph if it is\nthere and fits, and else save it there",
          [&](const std::string& value) {
            if (value.empty()) throw InputError("--graph-file needs a path");
            graph_file.stem = value;
          }};
}

Flag timeout_flag(double& seconds) {
  return {"--timeout", "SECONDS", "Stop when nothing has moved on any rank for this long\n(default 10)",
          [&](const std::string& value) { seconds = seconds_in("--timeout", value, false); }};
}

Flag switch_flag(const std::string& name, const std::string& help, bool& is_on) {
  return {name, "", help, [&](const std::string& /*value*/) { is_on = true; }};
}

Flag output_flag(const std::string& name, const std::string& value_name, const std::string& help,
                 std::optional<std::string>& path, std::optional<FileKind> kind) {
  return {.name = name,
          .value_name = value_name,
          .help = help,
          .apply = [&](const std::string& value) { path = value; },
          .output = {&path, kind}};
}

Flag limit_flag(Limit& limit) {
  const auto apply = [&](const std::string& value) {
    const std::optional<std::uint64_t> bytes =
        limit.unit.starts_with("bytes") ? bytes_in(value) : std::nullopt;
    const std::uint64_t most = bytes > 0U ? *bytes : whole_number(limit.flag, value, 1);
    if (most > limit.ceiling)
      throw InputError(fmt::format("{} can be {} at most", limit.flag, with_commas(limit.ceiling)));
    limit.most = most;
  };
  return {std::string(limit.flag), "N", fmt::format("Default: {} {}", with_commas(limit.most), limit.unit),
          apply, "Limits"};
}

std::vector<Flag> with_limits(Limits& limits, std::vector<Flag> flags) {
  for (Limit* limit : {&limits.file_bytes, &limits.nesting, &limits.script_steps, &limits.ranks,
                       &limits.tasks, &limits.tensor_bytes})
    flags.push_back(limit_flag(*limit));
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
