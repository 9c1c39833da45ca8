#include "exec/supervisor/child_process.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <future>
#include <optional>

#include "base/error.h"

namespace rehearse::detail {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// A signal handler can reach only globals.
std::atomic<int> caught_signal = 0;

void note_signal(int signal) {
  int no_signal = 0;
  caught_signal.compare_exchange_strong(no_signal, signal);
}

// Catches the signals that end a process, and raises the first of them again when it is destroyed.
class DeferredSignals {
 public:
  DeferredSignals() {
    for (const int signal : ending_signals) {
      sigaction(signal, nullptr, &earlier_[signal]);
      if (earlier_[signal].sa_handler != SIG_IGN) std::signal(signal, note_signal);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    for (const auto& [signal, action] : earlier_) sigaction(signal, &action, nullptr);
    if (const int signal = caught_signal.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  std::map<int, struct sigaction> earlier_;
};

pid_t start_child(std::vector<std::string> words, const Variables& variables) {
  const std::vector<char*> argv = pointers_to(words);
  const pid_t child = fork();
  if (child < 0) throw MachineError(fmt::format("cannot start {}: {}", words[0], std::strerror(errno)));
  if (child > 0) return child;
  setsid();  // The terminal's Ctrl-C then reaches it only through us.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  if (std::freopen("/dev/null", "r", stdin)) execvp(argv[0], argv.data());
  _exit(cannot_execute_status);
}

// It leaves the child unreaped, so that no other process can get its id while we may still signal it.
siginfo_t wait_for_exit(pid_t child) {
  siginfo_t ending{};
  while (waitid(P_PID, static_cast<id_t>(child), &ending, WEXITED | WNOWAIT) < 0 && errno == EINTR) continue;
  return ending;
}

// By session, because `mpirun` gives each rank a process group of its own.
void kill_session(pid_t session) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t process = std::atoi(entry.path().filename().c_str());
    if (process > 0 && getsid(process) == session) kill(process, SIGKILL);
  }
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

TemporaryFolder::TemporaryFolder() {
  const char* base = std::getenv("TMPDIR");
  path_ = std::filesystem::absolute(base && *base ? base : "/tmp") / "rehearse-XXXXXX";
  if (!mkdtemp(path_.data()))
    throw MachineError(fmt::format("cannot make {}: {}", path_, std::strerror(errno)));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void in_temporary_folder(const std::function<void(const std::string& folder)>& work) {
  const DeferredSignals signals;
  const TemporaryFolder folder;
  work(folder.path());
}

void with_signals_put_off(const std::function<void()>& work) {
  const DeferredSignals signals;
  work();
}

bool is_signal_put_off() { return caught_signal != 0; }

void forget_interrupt() {
  int interrupt = SIGINT;
  caught_signal.compare_exchange_strong(interrupt, 0);
}

int run_child(std::vector<std::string> words, const Variables& variables, const ChildLimits& limits) {
  constexpr Seconds round{0.1};
  const pid_t child = start_child(std::move(words), variables);
  std::future<siginfo_t> ending = std::async(std::launch::async, wait_for_exit, child);
  std::optional<Seconds> grace_left;
  while (ending.wait_for(round) != std::future_status::ready) {
    if (grace_left) {
      *grace_left -= round;
      if (*grace_left <= Seconds(0)) kill(child, SIGKILL);
    } else if (caught_signal != 0 || (limits.is_stuck && limits.is_stuck(round))) {
      kill(child, SIGTERM);  // Only once: a second one makes `mpirun` leave without clearing up.
      kill(child, SIGCONT);
      grace_left = limits.grace;
    }
  }
  if (grace_left || ending.get().si_code != CLD_EXITED) kill_session(child);
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace rehearse::detail
