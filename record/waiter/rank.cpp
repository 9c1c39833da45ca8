#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <system_error>

#include "record/log/decode.h"
#include "record/process/status.h"
#include "record/waiter/waiter.h"

namespace rehearse::detail::waiter {
namespace {

// The launcher sees the whole file or none.
void publish(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  if (!(std::ofstream(draft, std::ios::binary) << bytes << std::flush) ||
      std::rename(draft.c_str(), path.c_str()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

std::uint32_t rank_from_mpirun() {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"}) {
    if (const char* rank = std::getenv(name)) return std::strtoul(rank, nullptr, 10);
  }
  return 0;
}

void set(const char* name, std::string_view value) { setenv(name, std::string(value).c_str(), 1); }

void put_before_users(const char* name, std::string_view value) {
  const char* users = std::getenv(name);
  set(name, users && *users ? std::string(value) + ':' + users : std::string(value));
}

void set_variables(const Orders& orders, std::uint32_t rank) {
  for (const std::string_view variable : orders.variables) putenv(strndup(variable.data(), variable.size()));
  put_before_users("LD_PRELOAD", orders.preload);
  // AddressSanitizer wants to be loaded first, but the recorder passes on to it all that both replace.
  put_before_users("ASAN_OPTIONS", "verify_asan_link_order=0");
  unsetenv("CUDA_VISIBLE_DEVICES");  // It speaks of this machine's GPUs.
  set(recorder::folder_variable, orders.folder);
  set(recorder::rank_variable, std::to_string(rank));
  set("REHEARSE_GPU_PROCESS", std::to_string(rank));
  const std::uint32_t ranks_of_node = orders.ranks / orders.nodes;
  set("REHEARSE_GPU_NODE", std::to_string(rank / ranks_of_node));
  if (orders.nodes > 1) set("LOCAL_RANK", std::to_string(rank % ranks_of_node));
}

bool redirect(int stream, std::string_view path, int mode) {
  const int file = open(std::string(path).c_str(), mode | O_NOCTTY | O_CLOEXEC);
  return file >= 0 && dup2(file, stream) >= 0;
}

// It returns only if it fails.
void become_program(const Orders& orders, std::uint32_t rank) {
  setpgid(0, 0);  // What `mpirun` sends to the waiter's group would pass for the program's own crash.
  std::signal(SIGINT, SIG_DFL);
  if (!redirect(STDIN_FILENO, rank == 0 ? orders.input : "/dev/null", O_RDONLY) ||
      !redirect(STDOUT_FILENO, orders.output, O_WRONLY) || !redirect(STDERR_FILENO, orders.output, O_WRONLY))
    return;
  set_variables(orders, rank);
  std::vector<char*> words;
  words.reserve(orders.arguments.size() + 1);
  for (const std::string_view word : orders.arguments) words.push_back(strndup(word.data(), word.size()));
  words.push_back(nullptr);
  execvp(std::string(orders.program).c_str(), words.data());
}

std::string ending_with(int status) {
  using How = call_log::End::How;
  if (WIFSIGNALED(status)) return ending_of(How::died, strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == 0) return ending_of(How::finished);
  return ending_of(How::died, "exit status " + std::to_string(WEXITSTATUS(status)));
}

}  // namespace

void wait_for_rank(const char* orders_path) {
  std::ifstream file(orders_path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (!file)
    throw std::system_error(errno, std::generic_category(), std::string("cannot read ") + orders_path);
  file.close();
  Orders orders;
  call_log::Decoder{bytes}(orders);
  const std::uint32_t rank = orders.rank.value_or(rank_from_mpirun());
  const std::string files = std::string(orders.folder) + '/' + std::to_string(rank);

  publish(files + ".started", "");
  const pid_t child = fork();
  if (child <= 0) {
    if (child == 0) become_program(orders, rank);
    publish(files + ".refusal", "cannot start " + std::string(orders.program) + ": " + std::strerror(errno));
    _exit(1);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  publish(files + ".ending", ending_with(status));
  for (;;) pause();
}

}  // namespace rehearse::detail::waiter
