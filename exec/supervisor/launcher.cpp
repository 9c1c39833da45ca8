#include "exec/supervisor/launcher.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "base/error.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/liveness_monitor.h"
#include "exec/supervisor/mpi_settings.h"
#include "exec/supervisor/status_file.h"

namespace rehearse::detail {
namespace {

std::string cause_of_failure(int wait_status) {
  if (WIFSIGNALED(wait_status)) return fmt::format("mpirun died ({})", strsignal(WTERMSIG(wait_status)));
  const int status = WEXITSTATUS(wait_status);
  if (status == cannot_execute_status) return "cannot start mpirun; install Open MPI";
  if (status > 128 && status < 128 + NSIG) return fmt::format("a rank died ({})", strsignal(status - 128));
  return fmt::format("the ranks ended without a result, and mpirun with exit status {}", status);
}

// `mpirun` carries the ranks' output, so it is right to wait while a pager does not read that.
bool is_output_blocked() {
  std::array<pollfd, 2> outputs{{{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}}};
  return poll(outputs.data(), outputs.size(), 0) < std::ssize(outputs);
}

std::string cause_of_silence(const StatusFile::Contents& last, Seconds silence) {
  const char* event = last.status       ? "mpirun has not ended after its ranks, in"
                      : last.heartbeats ? "the ranks have not answered for"
                                        : "mpirun has not started the ranks in";
  return fmt::format("{} {:.0f} s; see that TMPDIR has room, or allow more with --timeout", event,
                     silence.count());
}

// The ranks watch each other, and can say more about a failure. This is for when none is left to speak.
int run_mpirun(std::vector<std::string> words, const Variables& variables, const StatusFile& file,
               Seconds longest_silence) {
  StatusFile::Contents last;
  Seconds silence{0};
  const auto is_stuck = [&](Seconds elapsed) {
    const StatusFile::Contents now = file.read();
    silence = std::exchange(last, now) != now || is_output_blocked() ? Seconds(0) : silence + elapsed;
    return silence > longest_silence;
  };
  const int wait_status = run_child(std::move(words), variables, {.grace = Seconds(5), .is_stuck = is_stuck});
  if (silence > longest_silence) throw MachineError(cause_of_silence(last, longest_silence));
  const std::optional<int> status = file.read().status;
  if (!status) throw MachineError(cause_of_failure(wait_status));
  return *status;
}

}  // namespace

const char* rank_variable() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (std::getenv(name)) return name;
  }
  return nullptr;
}

std::optional<std::uint32_t> launched_rank() {
  const char* name = rank_variable();
  if (const char* rank = name ? std::getenv(name) : nullptr) return std::strtoul(rank, nullptr, 10);
  return std::nullopt;
}

std::optional<std::uint32_t> launched_size() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* size = std::getenv(name)) return std::strtoul(size, nullptr, 10);
  }
  return std::nullopt;
}

int launch_ranks(std::uint32_t count, std::span<const std::string> arguments, Seconds timeout,
                 Variables variables) {
  mpi_module_path();  // So that its absence is reported here and not by every rank.
  std::vector<std::string> words{mpirun_path(), "-n", std::to_string(count), own_program_path()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  int status = 0;
  in_temporary_folder([&](const std::string& folder) {
    const StatusFile file = StatusFile::make(folder + "/status");
    variables[StatusFile::variable] = file.path();
    for (const auto& [name, value] : local_mpi_settings(count, folder)) {
      if (!std::getenv(name.c_str())) variables.emplace(name, value);
    }
    status = run_mpirun(std::move(words), variables, file,
                        LivenessMonitor::start_up_limit(timeout, count) + LivenessMonitor::turn_to_speak * 3);
  });
  return status;
}

}  // namespace rehearse::detail
