#pragma once

#include "runtime/joins.h"
#include "sim/run.h"

namespace rehearse::detail {

// Whether no act ever competes for a turn or meets a fault. Each moment's time then follows from those of its
// causes, so any order of events gives the same times as the clock does.
bool has_timetable(const PreparedPlan& prepared, const Joins& joins);

// A run, and when each of its moments happens if a kernel takes its cost and all else no time.
struct Timetable {
  Run run;  // It keeps to one rank for as long as that can move, so it is not in the order of time.
  Table<Moment, double> times;
  double makespan = 0;
};

Timetable timetable_of(const PreparedPlan& prepared, const Joins& joins);

}  // namespace rehearse::detail
