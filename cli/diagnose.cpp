#include "commands/diagnose.h"

#include <memory>

#include "cli/flags.h"
#include "cli/pictures.h"

namespace rehearse::detail {
namespace {

struct DiagnoseArguments {
  dumps::Hints hints;
  DiagnoseOptions options;
  PictureOptions pictures;
};

int diagnose_and_print(DiagnoseArguments& given, const Arguments& arguments) {
  given.options.draw = drawing_for(given.pictures, arguments);
  return present(diagnose_folder(arguments.paths[0], given.hints, given.options), given.pictures, arguments);
}

std::vector<Flag> diagnose_flags(DiagnoseArguments& given) {
  const Flag ranks{"--ranks", "N", "The size of the world, if the dumps do not show it",
                   [&](const std::string& value) { given.hints.ranks = whole_number("--ranks", value, 1); }};
  const Flag group{"--group", "NAME=RANKS", "A group's members, which gloo does not log; repeats",
                   [&](const std::string& value) {
                     const auto [name, members] = name_and_value("--group", value);
                     given.hints.groups[name] = members;
                   }};
  std::vector<Flag> flags =
      with_pictures(given.pictures, {ranks, group, threads_flag(given.options.threads)});
  Limits& limits = given.options.limits;
  for (Limit* limit : {&limits.file_bytes, &limits.nesting, &limits.ranks})
    flags.push_back(limit_flag(*limit));
  return flags;
}

}  // namespace

Command diagnose_command() {
  const auto given = std::make_shared<DiagnoseArguments>();
  return {.name = "diagnose",
          .summary = "Explain a hang from PyTorch's Flight Recorder dumps",
          .examples = R"(  rehearse diagnose dumps/
  rehearse diagnose dumps/ --ranks 4 --group 1=0,1 --group 2=2,3 --json)",
          .path_name = "DIR",
          .path_help = "A folder with each rank's dump, as a pickle or JSON",
          .flags = diagnose_flags(*given),
          .run = [given](const Arguments& arguments) { return diagnose_and_print(*given, arguments); }};
}

}  // namespace rehearse::detail
