#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "record/log/records.h"

// What a runtime has said of itself in one run, and where that is in the run's plan.
namespace rehearse::detail::call_log::marks {

using Form = Mark::Form;

struct Entry {
  Form form;
  Rank rank;
  TaskId task;  // All marks of a stream's host function have that one.
  SiteId site;
  std::string name;
  std::uint64_t number = 0;
  // These three are as in `Mark::Part`.
  Box box;
  std::uint64_t bytes = 0;
  std::optional<std::string> data;

  Place place_in(const Plan& plan) const { return plan.place_of(site); }
  bool is_trusted_in(const Plan& plan) const { return plan.ranks[rank].is_trusted(task); }
  bool is_of_a_step() const { return form <= Form::finish; }
  Role role() const { return id_at<Role>(index(form)); }
};

// Two marks of one rank, of which `later` needs `earlier`.
struct Pair {
  Entry later;
  std::optional<Entry> earlier;
};

struct Marks {
  // Ticks, feeds, fetches, variables, holdings and sleeps, in the order of the log. A sleep has no task.
  std::vector<Entry> entries;
  std::vector<Pair> takes;     // With their pushes. A pop that has no push is here too.
  std::vector<Pair> overlaps;  // Firings that began before the same actor's last had ended.
  std::map<std::pair<Rank, std::uint32_t>, std::vector<Entry>> open_firings;  // By thread.
  Table<Rank, std::vector<std::uint32_t>> turns;                              // As in `Forcing`.
  // Some rank has marks and several threads. What those do may depend on their order, which no run shows.
  bool has_threads = false;
  bool is_any_rank_past_its_turns = false;
  bool has_unplaced_mark = false;  // Of a host function that has been launched more than once.
  std::uint64_t compared = 0;      // How many fetched parts agree with the reference.
  double largest_error = 0;        // Among those.
};

}  // namespace rehearse::detail::call_log::marks
