#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file_kind.h"

namespace rehearse::detail {

// What every command line says. A command keeps its own options, and its flags write to them.
struct Arguments {
  std::vector<std::string> words;  // As typed, without the program's name.
  std::vector<std::string> paths;
  bool json = false;
};

// Where a flag keeps the path of something that the command writes.
struct OutputPath {
  const std::optional<std::string>* path = nullptr;
  std::optional<FileKind> kind;  // Nothing for a folder.
};

struct Flag {
  std::string name;
  std::string value_name;  // Empty for a switch.
  std::string help;
  // Called once for each use. Throws `InputError` for a bad value.
  std::function<void(const std::string& value)> apply;
  std::string group = "Options";
  OutputPath output;
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::string path_name;  // Ends in "..." if it takes several, and is in brackets if it may be left out.
  std::string path_help;
  std::vector<Flag> flags;                   // Besides `--json`, which every command has.
  std::function<int(const Arguments&)> run;  // It owns the options to which the flags refer.
  bool passes_on_the_rest = false;           // All that follows the first path is a path, even an option.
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
