#pragma once

#include <functional>
#include <span>

#include "sim/run.h"

// What follows from the times of a run's moments, in whatever order the run has them.
namespace rehearse::detail {

// The share of all ranks' time in which they run no kernel.
double bubble_in(const PreparedPlan& prepared, const Table<Moment, double>& times, double makespan);

// Calls `visit`, on several threads, with each rank's events by time, and within an instant as the run has
// them.
void for_each_journal(const PreparedPlan& prepared, const Run& run, const Table<Moment, double>& times,
                      const std::function<void(Rank, std::span<const Event>)>& visit);

// It is stable.
void sort_by_time(std::span<Moment> moments, const Table<Moment, double>& times);

}  // namespace rehearse::detail
