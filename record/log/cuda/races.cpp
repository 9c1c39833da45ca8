#include "record/log/cuda/races.h"

#include "base/place_text.h"
#include "checker/properties/race.h"
#include "sim/schedulers/depth_first.h"

namespace rehearse::detail::call_log {

// Buffering orders the least, so that model has every race.
std::vector<causes::Race> races_in(const Plan& plan) {
  const PreparedPlan prepared(plan);
  const Joins joins(prepared.pairing, Model::buffered);
  DepthFirstScheduler scheduler;
  const Run run = simulate(prepared, joins, scheduler);
  const History history(prepared, joins, run);
  Taint taint;
  std::vector<causes::Race> races;
  for (const Evidence& evidence : find_races(history, ranks_that_may_race(history), taint))
    races.push_back(std::get<causes::Race>(evidence.finding.cause->what));
  return races;
}

std::string source_line_text(const Place& place) {
  return file_and_line(place.source->path(), place.location.line);
}

}  // namespace rehearse::detail::call_log
