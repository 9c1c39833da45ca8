#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rehearse::detail {

// This process's rank, if `mpirun`, `srun` or `launch_ranks` started it as one.
std::optional<std::uint32_t> launched_rank();

// A folder that only this user can read, and that is removed with all that it holds. Throws `MachineError`.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

using Variables = std::map<std::string, std::string>;

// Runs this program with these arguments as so many ranks on this machine, and returns the exit status that
// they settle on. Throws `MachineError` if they never do. A signal that ends this process ends them first.
// Only the ranks get `variables`: this process's environment and signal handlers are left as they were.
int launch_ranks(std::uint32_t count, std::span<const std::string> arguments, Variables variables = {});

// A signal that would end this process during `work` ends the child that it runs, and the folder goes first.
void in_temporary_folder(const std::function<void(const std::string& folder)>& work);
// Within `work`: lets this process go on after a SIGINT, which has ended the child.
void forget_interrupt();
// Returns the status from `waitpid`.
int run_child(std::vector<std::string> words, const Variables& variables);

// What a rank should exit with once the job has settled on `status`. Under `launch_ranks` that is 0, and rank
// 0 hands the status over by file: `mpirun` takes any other for a crash, and exits 1 for its own failures
// too.
int hand_over(int status);

}  // namespace rehearse::detail
