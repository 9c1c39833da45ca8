#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "exec/clock.h"

namespace rehearse::detail {

// The list that `exec` takes, which ends in null.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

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

// A signal that would end this process during `work` is put off: it ends the child that `work` runs, then the
// folder is removed, and only then does it take effect. The signal handlers are left as they were.
void in_temporary_folder(const std::function<void(const std::string& folder)>& work);
// The same, for work that has its folder.
void with_signals_put_off(const std::function<void()>& work);
// Within `work`: whether such a signal has come.
bool is_signal_put_off();
// Within `work`: lets this process go on after a SIGINT, which has ended the child.
void forget_interrupt();

struct ChildLimits {
  // How long the child may take to end after SIGTERM, before it is killed with all that it has started.
  Seconds grace{60};
  // Asked now and then, with the time since it was last asked. Once it says yes, the child gets SIGTERM.
  std::function<bool(Seconds)> is_stuck;
};

constexpr int cannot_execute_status = 127;

// Runs a program in a session of its own, with these variables added. Returns the status from `waitpid`.
int run_child(std::vector<std::string> words, const Variables& variables, const ChildLimits& limits = {});

}  // namespace rehearse::detail
