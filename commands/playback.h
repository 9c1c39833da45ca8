#pragma once

#include <string>
#include <vector>

#include "formats/trace/trace.h"
#include "report/explain/snapshot.h"

namespace rehearse::detail {

// A saved run that can be looked at after any of its events, which count from 1.
class Playback {
 public:
  Playback(Trace trace, const Limits& limits);

  std::size_t size() const { return run_.order.size(); }
  std::string text_of(std::size_t event) const { return event_text(prepared_, run_.order[event - 1]); }
  Rank rank_of(std::size_t event) const { return prepared_.acts[act_of(run_.order[event - 1])].rank; }
  // A number, `end`, or words from the text of an event later than `after`. Throws `InputError`.
  std::size_t find(const std::string& wanted, std::size_t after = 0) const;
  // No ranks stands for all. Throws `InputError` for one that the job lacks.
  Snapshot after(std::size_t event, std::vector<Rank> ranks) const;

 private:
  Trace trace_;
  Limits limits_;
  PreparedPlan prepared_;
  Joins joins_;
  Run run_;
};

}  // namespace rehearse::detail
