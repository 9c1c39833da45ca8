#pragma once

#include <string>
#include <vector>

#include "record/flight_recorder/standstill.h"

namespace rehearse::detail::dumps {

struct Hangs {
  std::vector<Diagnosis> findings;
  std::vector<std::string> doubts;  // About open calls that may be no more than a moment of a running job.
};

// Follows every wait to the ranks that wait for nobody, or to a cycle. `mismatches` explain their own ranks.
Hangs find_logged_hangs(const Logs& logs, const Standstill& standstill,
                        const std::vector<Diagnosis>& mismatches);

}  // namespace rehearse::detail::dumps
