#include "cli/progress.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace rehearse::detail {

ProgressLine::ProgressLine() {
  const char* terminal = std::getenv("TERM");
  is_terminal_ = isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

ProgressLine::~ProgressLine() {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
}

void ProgressLine::show(const std::string& text) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (!is_terminal_ || now - last_ < 250ms) return;
  last_ = now;
  is_shown_ = true;
  std::fprintf(stderr, "\r%.0f s: %s\x1b[K", std::chrono::duration<double>(now - start_).count(),
               text.c_str());
}

}  // namespace rehearse::detail
