#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "exec/supervisor/child_process.h"

namespace rehearse::detail {

// Of this process.
Variables own_variables();

// A command that runs while this lives. At the end it is killed at once, with all that descends from it. That
// also happens if this process is killed, and `folder` is then removed.
class KeptProcess {
 public:
  // It gets no variables but these, and prints to `output_path`. Throws `MachineError`.
  KeptProcess(const std::vector<std::string>& command, const Variables& variables, const std::string& folder,
              const std::string& output_path);
  KeptProcess(const KeptProcess&) = delete;
  KeptProcess& operator=(const KeptProcess&) = delete;
  ~KeptProcess() { kill(); }

  // As a shell gives it. Nothing while the command runs.
  std::optional<int> status();
  void kill();

 private:
  void reap(int options);

  pid_t keeper_ = 0;
  std::optional<int> status_;
};

}  // namespace rehearse::detail
