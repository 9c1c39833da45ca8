#include "cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/activity.h"

namespace rehearse::detail {

ProgressLine::ProgressLine() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb")
    writer_ = std::jthread([this](const std::stop_token& stop) { keep_writing(stop); });
}

void ProgressLine::show(std::string text) {
  const std::scoped_lock lock(mutex_);
  text_ = std::move(text);
}

void ProgressLine::keep_writing(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  bool is_shown = false;
  while (!stopped.wait_for(lock, stop, is_shown ? 250ms : 500ms, [&] { return stop.stop_requested(); })) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "\r%.0f s: %s\x1b[K", elapsed.count(),
                 (text_.empty() ? activity_text() : text_).c_str());
    is_shown = true;
  }
  if (is_shown) std::fputs("\r\x1b[K", stderr);
}

}  // namespace rehearse::detail
