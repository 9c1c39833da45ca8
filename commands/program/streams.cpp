#include "commands/program/streams.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t tail_bytes = 1U << 14U;
using Chunk = std::array<char, 1U << 16U>;

// A process has one standard input, and can read it only once.
struct StandardInput {
  std::string bytes;
  bool has_ended = false;
};

StandardInput& standard_input() {
  static StandardInput input;
  return input;
}

void read_standard_input() {
  Chunk chunk;
  const ssize_t size = read(STDIN_FILENO, chunk.data(), chunk.size());
  if (size > 0) standard_input().bytes.append(chunk.data(), size);
  standard_input().has_ended = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
}

// A job in the background is stopped if it reads its terminal.
bool may_read_standard_input() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

// The run goes on if nobody reads this any more.
void show_output(std::string_view bytes) {
  const auto earlier = std::signal(SIGPIPE, SIG_IGN);
  std::fwrite(bytes.data(), 1, bytes.size(), stderr);
  std::signal(SIGPIPE, earlier);
}

}  // namespace

RankStreams::RankStreams(bool has_rank_zero, bool is_silent)
    : is_silent_(is_silent), terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
  if (terminal_ >= 0 && unlockpt(terminal_) == 0) {
    output_path_ = ptsname(terminal_);
    ranks_side_ = open(output_path_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC);
  }
  termios settings{};
  if (tcgetattr(ranks_side_, &settings) != 0 ||
      (has_rank_zero && pipe2(input_pipe_.data(), O_CLOEXEC | O_NONBLOCK) != 0)) {
    const std::string cause = std::strerror(errno);
    close_all();
    throw MachineError("cannot make a terminal for the ranks: " + cause);
  }
  cfmakeraw(&settings);
  tcsetattr(ranks_side_, TCSANOW, &settings);
}

RankStreams::~RankStreams() { close_all(); }

void RankStreams::close_all() {
  for (const int file : {terminal_, ranks_side_, input_pipe_[0], input_pipe_[1]}) {
    if (file >= 0) close(file);
  }
}

std::string RankStreams::input_path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), input_pipe_[0]);
}

void RankStreams::pump(Seconds duration) {
  const Clock::time_point end = later_by(Clock::now(), duration);
  for (Clock::time_point now = Clock::now(); now < end; now = Clock::now()) {
    feed_input();
    const bool has_input_left = bytes_fed_ < standard_input().bytes.size();
    const bool wants_input = input_pipe_[1] >= 0 && !has_input_left && may_read_standard_input();
    std::array<pollfd, 3> files{{{terminal_, POLLIN, 0},
                                 {wants_input ? STDIN_FILENO : -1, POLLIN, 0},
                                 {has_input_left ? input_pipe_[1] : -1, POLLOUT, 0}}};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(end - now);
    if (poll(files.data(), files.size(), static_cast<int>(wait.count())) <= 0) return;
    if (files[0].revents != 0) take_output();
    if (files[1].revents != 0) read_standard_input();
  }
}

std::string RankStreams::finish() {
  while (take_output()) continue;
  if (!is_silent_ && !tail_.empty() && !tail_.ends_with('\n')) show_output("\n");
  return tail_.substr(tail_.size() - std::min(tail_.size(), tail_bytes));
}

bool RankStreams::take_output() {
  Chunk chunk;
  const ssize_t size = read(terminal_, chunk.data(), chunk.size());
  if (size <= 0) return false;
  const std::string_view bytes(chunk.data(), size);
  if (!is_silent_) show_output(bytes);
  if (tail_.size() > 2 * tail_bytes) tail_.erase(0, tail_.size() - tail_bytes);
  tail_ += bytes;
  return true;
}

void RankStreams::feed_input() {
  if (input_pipe_[1] < 0) return;
  const StandardInput& input = standard_input();
  if (const std::size_t left = input.bytes.size() - bytes_fed_; left > 0)
    bytes_fed_ += std::max<ssize_t>(write(input_pipe_[1], input.bytes.data() + bytes_fed_, left), 0);
  if (input.has_ended && bytes_fed_ == input.bytes.size()) close(std::exchange(input_pipe_[1], -1));
}

}  // namespace rehearse::detail
