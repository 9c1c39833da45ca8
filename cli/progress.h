#pragma once

#include <chrono>
#include <string>

namespace rehearse::detail {

// One line on standard error that is written over as a long job goes on, and wiped at its end. It shows only
// on a terminal, and only once the job has taken long enough for a user to wonder.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_;
  bool is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace rehearse::detail
