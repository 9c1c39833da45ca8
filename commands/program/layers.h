#pragma once

#include <string>

#include "commands/program/executable.h"

namespace rehearse::detail {

// A recorder to preload, and the MPI that it was built for.
struct Layer {
  std::string preload;
  std::string mpi_library;  // These two are empty in a build without MPI.
  std::string mpiexec;
};

// These throw `MachineError`, and say how to build what is missing. `name` is the program's, for that
// message.
Layer layer_for_mpi(const std::string& name, const std::string& mpi_library);
// For a program that is linked to no MPI, it is a guess.
Layer layer_for(const std::string& name, const Executable& program);

}  // namespace rehearse::detail
