#include "cli/flags.h"

#include <fmt/core.h>

#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {

Flag json_flag() {
  return {"--json", "", "Print one JSON object and nothing else",
          [](Arguments& arguments, const std::string&) { arguments.json = true; }};
}

Flag backend_flag() {
  return {"--backend", "NAME", "Whose rules apply: nccl (default), nccl-lazy, gloo or mpi",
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
  return {"--budget", "RUNS", "How many combinations of picks to try at most",
          [](Arguments& arguments, const std::string& value) {
            arguments.options.budget_runs = whole_number("--budget", value, 1);
          }};
}

Flag feed_flag() {
  return {"--feed", "NAME=FILE", "Take an input from a .npy file (repeatable)",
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

std::pair<std::string, std::string> name_and_value(std::string_view flag, const std::string& value) {
  const std::size_t equals = value.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw InputError(fmt::format("{} needs a name, `=` and a value, not {}", flag, ticked(value)));
  return {value.substr(0, equals), value.substr(equals + 1)};
}

}  // namespace rehearse::detail
