#include "exec/supervisor/launcher.h"

#include <fmt/core.h>
#include <sched.h>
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
#include <fstream>
#include <vector>

#include "base/error.h"
#include "exec/supervisor/installation.h"

namespace rehearse::detail {
namespace {

constexpr const char* status_variable = "REHEARSE_STATUS_FILE";
constexpr int cannot_execute = 127;
constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// A signal handler can reach only globals.
std::atomic<pid_t> running_mpirun = 0;
std::atomic<int> caught_signal = 0;

// Only once: a second signal makes `mpirun` leave without clearing up.
void pass_signal_on(int signal) {
  if (caught_signal.exchange(signal) == 0 && running_mpirun > 0) kill(running_mpirun, SIGTERM);
}

bool has_cores_for(std::uint32_t count) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 &&
         static_cast<std::uint32_t>(CPU_COUNT(&cores)) >= count;
}

// Through the environment, which other MPIs ignore, and where the user's own settings come first.
void configure_open_mpi(std::uint32_t count, const std::string& folder, Variables& variables) {
  const std::initializer_list<std::pair<const char*, const char*>> settings{
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"OMPI_MCA_mpi_yield_when_idle", has_cores_for(count) ? "0" : "1"},
      // Stay on this machine, even inside a cluster's allocation.
      {"OMPI_MCA_ras", "^slurm"},
      {"OMPI_MCA_plm", "isolated"},
      {"OMPI_MCA_oob_tcp_if_include", "lo"},
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      // Containers often forbid reading another process's memory.
      {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
      {"OMPI_MCA_orte_tmpdir_base", folder.c_str()},
      {"OMPI_MCA_orte_execute_quiet", "1"},
      {"OPENBLAS_NUM_THREADS", "1"},
      // These probes open X displays and load GPU drivers.
      {"HWLOC_COMPONENTS", "-gl,-opencl"}};
  for (const auto& [name, value] : settings) {
    if (!std::getenv(name)) variables.emplace(name, value);
  }
}

// Returns the status from `waitpid`.
int run_to_its_end(std::vector<std::string> words, const Variables& variables) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const pid_t child = fork();
  if (child < 0) throw MachineError(fmt::format("cannot start {}: {}", words[0], std::strerror(errno)));
  if (child == 0) {
    setsid();  // The terminal's Ctrl-C then reaches it only through us.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    if (std::freopen("/dev/null", "r", stdin)) execvp(argv[0], argv.data());
    _exit(cannot_execute);
  }
  running_mpirun = child;
  if (caught_signal != 0) kill(child, SIGTERM);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  running_mpirun = 0;
  return status;
}

std::string cause_of_failure(int wait_status) {
  if (WIFSIGNALED(wait_status)) return fmt::format("mpirun died ({})", strsignal(WTERMSIG(wait_status)));
  const int status = WEXITSTATUS(wait_status);
  if (status == cannot_execute) return "cannot start mpirun; install Open MPI";
  if (status > 128 && status < 128 + NSIG) return fmt::format("a rank died ({})", strsignal(status - 128));
  return fmt::format("the ranks ended without a result, and mpirun with exit status {}", status);
}

// Passes the signals that end a process on to `mpirun`, and takes the first of them itself at the end.
class SignalRelay {
 public:
  SignalRelay() {
    for (const int signal : ending_signals) {
      sigaction(signal, nullptr, &earlier_[signal]);
      if (earlier_[signal].sa_handler != SIG_IGN) std::signal(signal, pass_signal_on);
    }
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() {
    for (const auto& [signal, action] : earlier_) sigaction(signal, &action, nullptr);
    if (const int signal = caught_signal.exchange(0); signal != 0) std::raise(signal);
  }

 private:
  std::map<int, struct sigaction> earlier_;
};

}  // namespace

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

std::optional<std::uint32_t> launched_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const char* rank = std::getenv(name)) return std::strtoul(rank, nullptr, 10);
  }
  return std::nullopt;
}

int launch_ranks(std::uint32_t count, std::span<const std::string> arguments, Variables variables) {
  mpi_module_path();  // So that its absence is reported here and not by every rank.
  std::vector<std::string> words{mpirun_path(), "-n", std::to_string(count), own_program_path()};
  words.insert(words.end(), arguments.begin(), arguments.end());

  const SignalRelay relay;  // First, so that the folder has gone when a signal ends this process.
  const TemporaryFolder folder;
  const std::string status_path = folder.path() + "/status";
  variables[status_variable] = status_path;
  configure_open_mpi(count, folder.path(), variables);
  const int wait_status = run_to_its_end(std::move(words), variables);

  int status = 0;
  if (!(std::ifstream(status_path) >> status)) throw MachineError(cause_of_failure(wait_status));
  return status;
}

void in_temporary_folder(const std::function<void(const std::string& folder)>& work) {
  const SignalRelay relay;
  const TemporaryFolder folder;
  work(folder.path());
}

void forget_interrupt() {
  int interrupt = SIGINT;
  caught_signal.compare_exchange_strong(interrupt, 0);
}

int run_child(std::vector<std::string> words, const Variables& variables) {
  return run_to_its_end(std::move(words), variables);
}

int hand_over(int status) {
  const char* path = std::getenv(status_variable);
  if (!path) return status;
  if (launched_rank() == 0) std::ofstream(path) << status;
  return 0;
}

}  // namespace rehearse::detail
