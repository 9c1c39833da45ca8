#include "commands/diagnose.h"

#include "cli/flags.h"
#include "cli/pictures.h"

namespace rehearse::detail {

Command diagnose_command() {
  const Flag ranks{"--ranks", "N", "The size of the world, if the dumps do not show it",
                   [](Arguments& arguments, const std::string& value) {
                     arguments.hints.ranks = whole_number("--ranks", value, 1);
                   }};
  const Flag group{"--group", "NAME=RANKS", "A group's members, which gloo does not log; repeats",
                   [](Arguments& arguments, const std::string& value) {
                     const auto [name, members] = name_and_value("--group", value);
                     arguments.hints.groups[name] = members;
                   }};
  std::vector<Flag> flags{json_flag(), ranks, group, threads_flag()};
  for (Limit Limits::*member : {&Limits::file_bytes, &Limits::nesting, &Limits::ranks}) {
    flags.push_back(limit_flag(Limits{}.*member, [=](Arguments& arguments) -> Limit& {
      return arguments.options.read.limits.*member;
    }));
  }
  return {.name = "diagnose",
          .summary = "Explain a hang from PyTorch's Flight Recorder dumps",
          .examples = R"(  rehearse diagnose dumps/
  rehearse diagnose dumps/ --ranks 4 --group 1=0,1 --group 2=2,3 --json)",
          .path_name = "DIR",
          .path_help = "A folder with each rank's dump, as a pickle or JSON",
          .flags = std::move(flags),
          .run = [](const Arguments& arguments) {
            return present(diagnose_folder(arguments.paths[0], arguments.hints, arguments.options),
                           arguments);
          }};
}

}  // namespace rehearse::detail
