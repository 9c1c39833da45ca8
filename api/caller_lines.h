#pragma once

#include <source_location>
#include <vector>

#include "api/internals.h"

namespace rehearse {

// The C++ lines that built a graph. The builders know only one file, so each further file gets its own range
// of line numbers, and `restore` undoes that once the plan is made.
class CallerLines {
 public:
  explicit CallerLines(std::source_location first) { locate(first); }

  const detail::SharedSource& first_file() const { return files_.front(); }
  // The whole line, because compilers differ on the column of a call.
  detail::Location locate(std::source_location where);
  detail::Place place_of(detail::Location location) const;
  void restore(detail::Plan& plan) const;
  // An error that names no line gets `fallback`.
  detail::InputError restored(const detail::InputError& error, detail::Location fallback = {}) const;

  // Calls `action` with the location, and makes its errors public ones at that line.
  template <class Action>
  auto at(std::source_location where, const Action& action) {
    const detail::Location location = locate(where);
    try {
      return action(location);
    } catch (const detail::InputError& error) {
      throw InputError(restored(error, location).what());
    }
  }

 private:
  std::vector<detail::SharedSource> files_;
};

}  // namespace rehearse
