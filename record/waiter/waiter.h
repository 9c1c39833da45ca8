#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/log/encode.h"

// The small program `rehearse_waiter` stands on both sides of `mpirun`:
//
//   rehearse -> rehearse_waiter keep -> mpirun -> rehearse_waiter rank -> the user's program
//
// Beside the files in record/process/status.h, a rank has `.started` as soon as its waiter runs.
namespace rehearse::detail::waiter {

// How to start any rank of a run. It is in a file, since `mpirun` gives meanings of its own to arguments.
struct Orders {
  std::string_view folder;
  std::string_view program;
  std::vector<std::string_view> arguments;  // With the program's name.
  std::vector<std::string_view> variables;  // Each is NAME=VALUE.
  std::string_view preload;
  std::string_view input;  // Only for rank 0.
  std::string_view output;
  std::uint32_t ranks = 1;
  std::uint32_t nodes = 1;
  std::optional<std::uint32_t> rank;  // Otherwise `mpirun` says which.

  static void fields(auto& io, auto& self) {
    io(self.folder, self.program, self.arguments, self.variables, self.preload, self.input, self.output,
       self.ranks, self.nodes, self.rank);
  }
};

// What an `.ending` holds.
inline std::string ending_of(call_log::End::How how, std::string_view detail = {}) {
  std::string bytes(call_log::part_header);
  call_log::append_record(bytes, call_log::End{.how = how, .detail = detail});
  return bytes;
}

// `rehearse_waiter rank ORDERS`: runs one rank, and writes how it ended. Then it waits to be killed, so that
// `mpirun` never hears of a failure and leaves the other ranks alone.
[[noreturn]] void wait_for_rank(const char* orders_path);

// `rehearse_waiter keep OWNER FOLDER COMMAND...`: runs the command until it ends or SIGTERM comes, and then
// kills all that descends from it. If the process `owner` dies, it does the same and removes the folder.
// Returns the command's status as a shell would.
int keep(pid_t owner, const char* folder, char** command);

}  // namespace rehearse::detail::waiter
