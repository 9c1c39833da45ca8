#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>

#include "record/waiter/waiter.h"

namespace rehearse::detail::waiter {
namespace {

// Parents come before their children.
std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t process = std::atoi(entry.path().filename().c_str());
    std::string line;
    if (process <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
    // "PID (NAME) S PARENT", where the name may hold anything.
    children.emplace(std::atoi(line.c_str() + line.rfind(')') + 4), process);
  }
  std::vector<pid_t> found{getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (auto [child, end] = children.equal_range(found[i]); child != end; ++child)
      found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

// An MPI removes the names of its shared memory only once all ranks have it, or at its end.
void remove_shared_memory_of(pid_t process) {
  std::ifstream maps("/proc/" + std::to_string(process) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* start : {"mpich_", "vader_segment.", "sm_segment.", "osc_", "ucx_shm_"}) {
      const std::size_t path = line.find(std::string(" /dev/shm/") + start);
      if (path != std::string::npos) unlink(line.c_str() + path + 1);
    }
  }
}

void kill_descendants() {
  // One that was born during the search is found in the next round, as it has become our own child.
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    const std::vector<pid_t> processes = descendants();
    // All are stopped first, so that none takes another's death for an error.
    for (const pid_t process : processes) kill(process, SIGSTOP);
    for (const pid_t process : processes) remove_shared_memory_of(process);
    for (const pid_t process : processes) kill(process, SIGKILL);
    for (const pid_t process : processes) waitpid(process, nullptr, 0);
  }
}

// Nothing if it is told to stop first.
std::optional<int> status_of(pid_t child, const sigset_t& signals) {
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGCHLD;) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
  return std::nullopt;
}

}  // namespace

int keep(pid_t owner, const char* folder, char** command) {
  sigset_t signals;
  sigset_t earlier;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM}) {
    std::signal(signal, SIG_DFL);
    sigaddset(&signals, signal);
  }
  sigprocmask(SIG_BLOCK, &signals, &earlier);
  // Orphans come to us, whichever session they have moved to.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const pid_t child = getppid() == owner ? fork() : -1;
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &earlier, nullptr);
    execvp(command[0], command);
    std::perror(command[0]);
    _exit(127);
  }
  const std::optional<int> status = child > 0 ? status_of(child, signals) : std::nullopt;
  kill_descendants();
  std::error_code ignored;
  if (getppid() != owner) std::filesystem::remove_all(folder, ignored);
  return status.value_or(128 + SIGTERM);
}

}  // namespace rehearse::detail::waiter
