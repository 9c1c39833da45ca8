#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "api/caller_lines.h"
#include "api/work.h"

namespace rehearse {

// A builder gives its plan only once, so the calls are kept and made anew for each scenario.
struct TaskGraph::State {
  struct KeptCall {
    detail::Location location;
    std::function<void(PlanInMaking&)> make;
  };
  struct MadeTask {
    std::string name;
    bool has_lane;
  };

  // `prepare` checks a call's arguments at once, and returns what adds the call to a plan.
  template <class Prepare>
  void keep(const planning::Where& where, const Prepare& prepare) {
    lines.at(where, [&](detail::Location location) { calls.push_back({location, prepare(location)}); });
  }
  detail::Rank rank(int number) const { return rank_of(number, setting.rank_count); }
  // Both throw unless the handle is this graph's.
  detail::ActorId actor_of(const Task& task) const;
  void require_on(int owner, const planning::Buffer& buffer) const;
  void edge(detail::EdgeKind kind, const Task& from, const std::optional<Task>& to,
            const EdgeOptions& options, const planning::Where& where);

  CallerLines lines;
  detail::Location made_at{};
  detail::Setting setting{};
  detail::Job blank{};  // All but the plan's tables and the findings.
  std::shared_ptr<const void> identity = std::make_shared<int>();  // Handles hold it, and calls hold handles.
  std::vector<KeptCall> calls{};
  std::vector<MadeTask> tasks{};
  std::uint32_t buffer_count = 0;
  std::set<std::pair<int, std::string>> lanes{};
  std::map<std::string, std::pair<std::vector<int>, std::string>> groups{};  // Members and backend.
};

}  // namespace rehearse
