#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "checker/remarks.h"
#include "record/flight_recorder/standstill.h"

namespace rehearse::detail::dumps {

// A finding whose cause can still be added to.
struct Diagnosis {
  causes::LoggedFault cause;
  std::vector<Rank> ranks;
  std::vector<Rank> culprits;
  std::vector<Rank> alike;
};

// What calls have in common when ranks do the same in different groups: the operation, the group's
// description, the file and the line.
using Likeness = std::tuple<std::string, std::string, std::string, std::uint32_t>;
Likeness likeness_of(const causes::LoggedMention& call);

// Makes one of the faults that have one sort of cause at calls that are alike.
std::vector<Diagnosis> merged(std::vector<Diagnosis> faults);

// The first call at which members disagree, for each group and each pair of ranks, the earliest first. Calls
// that finished count too: gloo adds ints to floats without a word.
std::vector<Diagnosis> find_logged_mismatches(const Logs& logs, const Standstill& standstill);

// Follows every wait to the ranks that wait for nobody, or to a cycle. `mismatches` explain their own ranks.
// Open calls that may be no more than a moment of a running job go to `doubts`.
std::vector<Diagnosis> find_logged_hangs(const Logs& logs, const Standstill& standstill,
                                         const std::vector<Diagnosis>& mismatches, std::set<Gap>& doubts);

}  // namespace rehearse::detail::dumps
