#include "report/explain/classes.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {

std::string text_of(Obstacle obstacle) {
  using enum Obstacle::Why;
  const std::string place = obstacle.line == 0 ? "" : fmt::format(", as at line {}", obstacle.line);
  switch (obstacle.why) {
    case too_many_programs:
      return "too many ranks differ in more than their peers, groups, tags and costs" + place;
    case too_much_variety:
      return "even running the script once for each class passes --max-script-steps or --max-tasks" + place;
    case picks:
      return "the program makes picks";
    case recorded_calls:
      return "the program has wildcards, threads or other calls that describe a recording";
    case reference:
      return "values are compared with a `reference` rank by rank";
    case groups_differ:
      return "members make a group differently under one name";
    case uneven_splits:
      return "an `all_to_all` has `splits`";
    case faults:
      return "a fault strikes one task, one link or by chance";
    case cluster:
      return "ranks share a cluster's links";
    case turns:
      return "a rank's calls compete for turns under `one_call_at_a_time`";
    case order_across_ranks:
      return "a rank's own waits do not keep all its accesses to a buffer apart";
    case unwritten_memory:
      return "the program fetches, and may read memory that nothing wrote";
    case peak_of_memory:
      return "a rank's own waits do not keep it within the memory limit";
    case unexplained_fault:
      return "they show a hang or a mismatch that no few ranks show by themselves";
    case too_many_classes:
      return "too many ranks stand differently to the others";
    case needs_every_task:
      return "a trace, a picture, `--edges`, `--feed` and `--out` need each rank's tasks";
  }
  UNREACHABLE();
}

std::vector<std::string> notes_on_classes(const Result& result) {
  if (!result.checked.classes) return {};
  const auto [programs, classes, stuck] = *result.checked.classes;
  const std::string ranks = counted(result.checked.ranks, "rank");
  std::vector<std::string> notes{fmt::format("the {} share {}", ranks, counted(programs, "program"))};
  if (classes == result.checked.ranks) {
    notes[0] += ", but no classes, so each was followed";
  } else if (classes > 0) {
    notes[0] +=
        fmt::format(" and form {}, and one rank was followed for each", counted(classes, "class", "classes"));
  }
  if (result.findings.empty()) return notes;
  const std::string who = stuck == result.checked.ranks ? "no rank finishes; "
                                                        : fmt::format("{} never {}; ", counted(stuck, "rank"),
                                                                      stuck == 1 ? "finishes" : "finish");
  notes.push_back((stuck == 0 ? "" : who) +
                  "other ranks may have these faults too, and a job of this size gets no trace");
  return notes;
}

}  // namespace rehearse::detail
