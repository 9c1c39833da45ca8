#include "commands/test.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "commands/check.h"
#include "commands/open.h"

namespace rehearse::detail {
namespace {

namespace fs = std::filesystem;

// A schedule or a call log has no place for `expect:`, so its name says it, as in `crossing_sends.hang.csv`.
std::optional<Kind> kind_in_name(const std::string& path) {
  const std::string ending = fs::path(path).stem().extension().string();
  const auto kind = std::ranges::find(kind_names(), ending.empty() ? ending : ending.substr(1));
  return kind == kind_names().end() ? std::nullopt : std::optional(id_at<Kind>(kind - kind_names().begin()));
}

// Hidden folders hold other tools' YAML, such as a CI service's.
std::vector<std::string> scenarios_under(const std::string& folder) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && has_scenario_ending(entry->path().string())) {
      files.push_back(entry->path().string());
    }
  }
  if (files.empty())
    throw InputError(fmt::format("{}: there is no .yaml, .csv or .calls file in this folder", folder));
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> files_to_test(std::span<const std::string> paths) {
  std::vector<std::string> files;
  try {
    for (const std::string& path : paths) {
      if (!fs::exists(path)) throw InputError(fmt::format("{}: there is no such file or folder", path));
      std::ranges::move(fs::is_directory(path) ? scenarios_under(path) : std::vector{path},
                        std::back_inserter(files));
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("{}: cannot read it: {}", error.path1().string(), error.code().message()));
  }
  return files;
}

TestResult test_file(const std::string& path, const ReadOptions& read, const SearchOptions& search) {
  TestResult test{.path = path, .expected = std::string(name_of(Verdict::proved))};
  const auto open = [&] {
    Scenario scenario = open_scenario(path, read);
    const std::optional<Kind> kind = has_yaml_ending(path) ? scenario.expected_kind : kind_in_name(path);
    if (kind) test.expected = name_of(*kind);
    return scenario;
  };
  try {
    test.result = open_and_check(open, {search}, read.limits);
  } catch (const InputError& error) {
    test.error = error.what();
  }
  return test;
}

}  // namespace rehearse::detail
