#pragma once

#include <optional>
#include <string>

namespace rehearse::detail {

// A program that a recorder can be preloaded into.
struct Executable {
  std::string path;
  std::optional<std::string> mpi_library;  // If it is linked to one. An interpreter may load one later.
};

// Looks in PATH and then in the working folder, as `mpirun` does. Throws `InputError`.
Executable find_executable(const std::string& name);
std::optional<std::string> find_in_path(const std::string& name);

// Whether `capture` takes this first word for a PyTorch script.
bool is_python_script(const std::string& name);

}  // namespace rehearse::detail
