#pragma once

#include <string>
#include <string_view>

#include "formats/schedule/schedule_csv.h"

namespace rehearse::detail {

inline ParsedSchedule parse_csv(std::string_view bytes, const Limits& limits = {}) {
  return parse_schedule(decode_text("s.csv", bytes), limits);
}

// One line for each row, with `+` between the parts of an overlap.
inline std::string spelt_out(const Schedule& schedule) {
  std::string text;
  for (const Row& row : schedule.rows) {
    for (const Action& action : row) {
      if (&action != row.data()) text += action.overlaps_previous ? '+' : ',';
      text += name_of(action);
    }
    text += '\n';
  }
  return text;
}

}  // namespace rehearse::detail
