#include "base/file_kind.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/id.h"

namespace rehearse::detail {
namespace {

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Of a YAML file, in their order.
std::vector<std::string_view> top_level_keys(std::string_view text) {
  std::vector<std::string_view> keys;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.find_first_of(" #\r") != 0 && !line.empty()) keys.push_back(line.substr(0, line.find(':')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return keys;
}

// A scenario that a user wrote may have just the same keys, so only this comment tells the two apart.
bool is_printed_plan(std::string_view head) {
  return head.starts_with("digraph plan {") ||
         head.substr(0, head.find('\n')).ends_with("# Written by `rehearse compile`.");
}

bool is_cluster_file(std::string_view head) {
  std::vector<std::string_view> keys = top_level_keys(head);
  std::erase(keys, "version");
  return keys.size() == 1 && keys[0] == "cluster";
}

}  // namespace

std::string_view noun_of(FileKind kind) {
  constexpr std::array<std::string_view, index(FileKind::internal) + 1> nouns{
      "a trace",           "a recording",      "a printed plan", "a saved plan",
      "a shrunk scenario", "a mined scenario", "a cluster file", "a .npy tensor",
      "a report's page",   "a Perfetto trace", "a JUnit report", "a file of rehearse"};
  return nouns[index(kind)];
}

bool opens_as(FileKind kind, std::string_view head) {
  if (head.empty()) return true;
  switch (kind) {
    case FileKind::trace:
      return head.starts_with("rehearse trace ");
    case FileKind::recording:
      return head.starts_with("rehearse calls ") || head.starts_with("# Recorded by `rehearse capture`");
    case FileKind::printed_plan:
      return is_printed_plan(head);
    case FileKind::cached_plan:
      return head.starts_with("rehearse plan ");
    case FileKind::shrunk_scenario:
      return head.starts_with("# Shrunk from ");
    case FileKind::mined_scenario:
      return head.starts_with("# ") &&
             has_part(head.substr(0, head.find('\n')), " times. This is the first, ");
    case FileKind::cluster:
      return is_cluster_file(head);
    case FileKind::tensor:
      return head.starts_with("\x93NUMPY");
    case FileKind::page:
      return head.starts_with("<!DOCTYPE html>") && has_part(head, "<title>rehearse");
    case FileKind::perfetto:
      return head.starts_with(R"({"traceEvents":)");
    case FileKind::junit:
      return head.starts_with("<?xml") && has_part(head, "<testsuite");
    case FileKind::internal:
      return true;
  }
  UNREACHABLE();
}

}  // namespace rehearse::detail
