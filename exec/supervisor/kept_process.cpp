#include "exec/supervisor/kept_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "exec/supervisor/installation.h"

namespace rehearse::detail {

Variables own_variables() {
  Variables variables;
  for (char** entry = environ; *entry; ++entry) {
    if (char* equals = std::strchr(*entry, '=')) variables.emplace(std::string(*entry, equals), equals + 1);
  }
  return variables;
}

KeptProcess::KeptProcess(const std::vector<std::string>& command, const Variables& variables,
                         const std::string& folder, const std::string& output_path) {
  std::vector<std::string> words{waiter_path(), "keep", std::to_string(getpid()), folder};
  words.insert(words.end(), command.begin(), command.end());
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output_path.c_str(), O_WRONLY | O_CREAT | O_APPEND,
                                   0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);  // The terminal's Ctrl-C then reaches only us.
  const int error = posix_spawn(&keeper_, words[0].c_str(), &files, &attributes, pointers_to(words).data(),
                                pointers_to(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw MachineError(fmt::format("cannot start {}: {}", words[0], std::strerror(error)));
}

std::optional<int> KeptProcess::status() {
  if (!status_) reap(WNOHANG);
  return status_;
}

void KeptProcess::kill() {
  if (status_) return;
  ::kill(keeper_, SIGTERM);
  while (!status_) reap(0);
}

void KeptProcess::reap(int options) {
  int ending = 0;
  const pid_t ended = waitpid(keeper_, &ending, options);
  if (ended == keeper_ || (ended < 0 && errno != EINTR))
    status_ = WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
}

}  // namespace rehearse::detail
