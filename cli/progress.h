#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace rehearse::detail {

// One line on standard error that is written over as a long job goes on, and wiped at its end. It shows only
// on a terminal, and only once the job has taken long enough for a user to wonder.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Until this is called, it shows what `note_activity` was told last.
  void show(std::string text);

 private:
  void keep_writing(const std::stop_token& stop);

  std::mutex mutex_;
  std::string text_;
  std::jthread writer_;
};

}  // namespace rehearse::detail
