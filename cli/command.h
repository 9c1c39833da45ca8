#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/capture_options.h"
#include "commands/fuzz_options.h"
#include "commands/options.h"
#include "mining/options.h"
#include "record/flight_recorder/hints.h"

namespace rehearse::detail {

struct ReplayArguments {
  bool steps = false;
  std::optional<std::string> until;
  std::vector<Rank> ranks;
};

struct PictureArguments {
  std::optional<std::string> report_path;
  std::optional<std::string> perfetto_path;
  bool timeline = false;
};

// All that a command line can say.
struct Arguments {
  std::vector<std::string> words;  // As typed, without the program's name.
  std::vector<std::string> paths;
  JobOptions options;
  bool json = false;
  std::optional<std::string> junit_path;
  bool dot = false;
  std::optional<std::string> out_path;
  bool is_real = false;
  ReplayArguments replay;
  PictureArguments pictures;
  FuzzOptions fuzz;
  MiningOptions mining;
  CaptureOptions capture;
  dumps::Hints hints;
};

struct Flag {
  std::string name;
  std::string value_name;  // Empty for a switch.
  std::string help;
  // Called once for each use. Throws `InputError` for a bad value.
  std::function<void(Arguments&, const std::string& value)> apply;
  std::string group = "Options";
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::string path_name;  // Ends in "..." if it takes several, and is in brackets if it may be left out.
  std::string path_help;
  std::vector<Flag> flags;
  int (*run)(const Arguments&);
  bool passes_on_the_rest = false;  // All that follows the first path is a path, even an option.
};

Command check_command();
Command sim_command();
Command run_command();
Command replay_command();
Command compile_command();
Command test_command();
Command fuzz_command();
Command mine_command();
Command capture_command();
Command diagnose_command();
Command calibrate_command();

}  // namespace rehearse::detail
