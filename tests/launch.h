#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>
#include <vector>

#include "exec/supervisor/installation.h"
#include "tests/scratch.h"

namespace rehearse::detail {

using Words = std::vector<std::string>;

inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Waits for something that should happen soon, but is generous to a busy machine.
template <class Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(90);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

struct Outcome {
  int status;  // As a shell gives it: 128 and up for a signal.
  std::string out;
  std::string err;
};

// A command that a test has started. All its descendants carry a mark in their environment.
class Launch {
 public:
  explicit Launch(Words words) {
    words.insert(words.begin(),
                 {"env", mark(), "XDG_CACHE_HOME=" + scratch_.folder(), "TMPDIR=" + scratch_.folder()});
    std::vector<char*> argv;
    argv.reserve(words.size() + 1);
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, 1, scratch_.path("out").c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&files, 2, scratch_.path("err").c_str(), O_WRONLY | O_CREAT, 0600);
    ENSURE(posix_spawnp(&pid_, argv[0], &files, nullptr, argv.data(), environ) == 0);
    posix_spawn_file_actions_destroy(&files);
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() {
    for (const pid_t stray : processes()) kill(stray, SIGKILL);
  }

  pid_t pid() const { return pid_; }

  // The living ones among the command and its descendants that have this in their environment too.
  std::vector<pid_t> processes(const std::string& setting = "") const {
    std::vector<pid_t> found;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
      const pid_t pid = std::atoi(entry.path().filename().c_str());
      const std::string environment = pid > 0 ? contents_of(entry.path() / "environ") : "";
      if (environment.find(mark()) != std::string::npos && environment.find(setting) != std::string::npos) {
        found.push_back(pid);
      }
    }
    return found;
  }

  // The status is -1 if the command does not end, or leaves a process behind.
  Outcome finish() {
    int status = 0;
    const bool is_over = eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }) &&
                         eventually([&] { return processes().empty(); });
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return {is_over ? status : -1, contents_of(scratch_.path("out")), contents_of(scratch_.path("err"))};
  }

 private:
  std::string mark() const { return "REHEARSE_TEST=" + scratch_.folder(); }

  Scratch scratch_;
  pid_t pid_ = 0;
};

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Words run(const std::string& file, const Words& options = {}) {
  return Words{REHEARSE_PROGRAM, "run", file} + options;
}

inline Words mpirun(const Words& arguments) {
  return Words{"OMPI_ALLOW_RUN_AS_ROOT=1",
               "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
               "OMPI_MCA_rmaps_base_oversubscribe=1",
               "OMPI_MCA_mpi_yield_when_idle=1",
               "OMPI_MCA_pml=ob1",
               "OMPI_MCA_btl=self,vader",
               "OMPI_MCA_plm=isolated",
               "OMPI_MCA_oob_tcp_if_include=lo",
               "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
               "HWLOC_COMPONENTS=-gl",
               mpirun_path(),
               "--timeout",
               "80"} +
         arguments;
}

inline Outcome outcome_of(const Words& words) { return Launch(words).finish(); }

inline Outcome rehearse(const Words& arguments) { return outcome_of(Words{REHEARSE_PROGRAM} + arguments); }

using Json = nlohmann::json;

inline Json json_from(const Words& words) {
  const Outcome outcome = outcome_of(words + Words{"--json"});
  Json json = Json::parse(outcome.out, nullptr, false);
  return json.is_object() ? json : Json{{"stderr", outcome.err}};
}

inline std::string sample(const std::string& name) { return REHEARSE_SOURCE_DIR "/scenarios/" + name; }

}  // namespace rehearse::detail
