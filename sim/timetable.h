#pragma once

#include <functional>
#include <span>

#include "runtime/joins.h"
#include "sim/run.h"

namespace rehearse::detail {

// Whether no act ever competes for a turn or meets a fault. Each moment's time then follows from those of its
// causes, so any order of events gives the same times as the clock does.
bool has_timetable(const Cluster& cluster, const Joins& joins);

// When each moment of the run happens, if a kernel takes its cost and all else happens as soon as it can.
Table<Moment, double> timetable_of(const Cluster& cluster, const Joins& joins, const Run& run);

// The share of all ranks' time in which they run no kernel.
double bubble_in(const Cluster& cluster, const Table<Moment, double>& times, double makespan);

// Calls `visit`, on several threads, with each rank's events by time, and within an instant as the run has
// them.
void for_each_journal(const Cluster& cluster, const Run& run, const Table<Moment, double>& times,
                      const std::function<void(Rank, std::span<const Event>)>& visit);

// It is stable.
void sort_by_time(std::span<Moment> moments, const Table<Moment, double>& times);

}  // namespace rehearse::detail
