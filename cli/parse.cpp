#include "cli/parse.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

constexpr const char* footer = R"(Examples:
  rehearse check schedule.csv          prove a PyTorch pipeline schedule
  rehearse check exchange.yaml         prove a rank program
  rehearse run schedule.csv            run it on MPI ranks against eager
  rehearse check --help                the options of one command

Exit status: 0 proved or passed, 1 violated, 2 bad input or usage,
3 inconclusive, 4 this machine cannot do it.)";

void declare(CLI::App& app, const Command& command, Arguments& arguments) {
  CLI::App* subcommand = app.add_subcommand(command.name, command.summary)->group("Commands");
  subcommand->footer("Examples:\n" + command.examples)->allow_extras();
  subcommand->positionals_at_end(command.passes_on_the_rest);
  std::string path_name = command.path_name;
  std::erase_if(path_name, [](char c) { return c == '.' || c == '[' || c == ']'; });
  if (!path_name.empty()) {
    CLI::Option* paths = subcommand->add_option(path_name, arguments.paths, command.path_help)->type_name("");
    if (!command.path_name.ends_with("...")) paths->expected(1)->allow_extra_args(false);
  }
  subcommand->add_flag_callback(
      "--json", [&] { arguments.json = true; }, "Print one JSON object and nothing else");
  for (const Flag& flag : command.flags) {
    const auto apply = [&](const CLI::results_t& values) {
      for (const std::string& value : values) flag.apply(value);
      return true;
    };
    CLI::Option* option =
        flag.value_name.empty()
            ? subcommand->add_flag_callback(
                  flag.name, [&] { flag.apply(""); }, flag.help)
            : subcommand->add_option(flag.name, apply, flag.help)->type_name(flag.value_name)->take_all();
    option->group(flag.group);
  }
}

void refuse_extras(const Command& command, const std::vector<std::string>& extras) {
  for (const std::string& extra : extras) {
    if (extra == "--") continue;
    if (!extra.starts_with('-') && command.path_name.empty())
      throw InputError(fmt::format("`{}` takes no file, but {} follows it", command.name, ticked(extra)));
    if (!extra.starts_with('-'))
      throw InputError(fmt::format("`{}` takes one file, but {} follows it", command.name, ticked(extra)));
    std::vector<std::string_view> known{"--json"};
    for (const Flag& flag : command.flags) known.emplace_back(flag.name);
    const std::string name = extra.substr(0, extra.find('='));
    throw InputError(
        fmt::format("`{}` has no option {}{}", command.name, ticked(name), suggestion(name, known)));
  }
}

}  // namespace

const Command* parse(std::span<const Command> commands, Arguments& arguments) {
  CLI::App app("rehearse finds hangs, mismatches, races and wrong values in distributed task graphs.",
               "rehearse");
  app.footer(footer)->set_version_flag("--version", "rehearse " REHEARSE_VERSION);
  app.get_formatter()->column_width(26);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.require_subcommand(0, 1);
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    declare(app, command, arguments);
    names.emplace_back(command.name);
  }
  const std::vector<std::string>& words = arguments.words;
  if (!words.empty() && !words[0].starts_with('-')) position_among(names, words[0], "command", {});
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see `rehearse --help`", error.what()));
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    refuse_extras(command, app.get_subcommand(command.name)->remaining());
    if (arguments.paths.empty() && !command.path_name.empty() && !command.path_name.starts_with('['))
      throw InputError(
          fmt::format("`{0}` needs a {1}; see `rehearse {0} --help`", command.name, command.path_name));
    return &command;
  }
  fmt::print(stderr, "{}", app.help());
  throw InputError("no command was given");
}

}  // namespace rehearse::detail
