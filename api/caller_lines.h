#pragma once

#include <vector>

#include "api/internals.h"

namespace rehearse {

// The lines that a graph was built from. The builders know only one file, so each further file gets its own
// range of line numbers, and `restore` undoes that once the plan is made.
class CallerLines {
 public:
  explicit CallerLines(const planning::Where& first) { locate(first); }
  explicit CallerLines(detail::SharedSource first) : files_{std::move(first)} {}

  const detail::SharedSource& first_file() const { return files_.front(); }
  // Without a column it is the whole line. A C++ call has none, because compilers differ on it.
  detail::Location locate(const planning::Where& where);
  detail::Place place_of(detail::Location location) const;
  void restore(detail::Plan& plan) const;
  // An error that names no line gets `fallback`.
  detail::InputError restored(const detail::InputError& error, detail::Location fallback = {}) const;

  // Calls `action` with the location, and makes its errors public ones at that line.
  template <class Action>
  auto at(const planning::Where& where, const Action& action) {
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
