#pragma once

#include <memory>
#include <string>

#include "exec/device/accelerator.h"
#include "exec/session.h"

namespace rehearse::detail {

// Where the pieces of a real run lie on this machine. All throw `MachineError` if theirs is missing.

std::string own_program_path();
std::string mpi_module_path();
// The one that REHEARSE_MPIRUN names, or that of this build's MPI if it is still there, or one in PATH.
std::string mpirun_path();
// The folder that holds the package `rehearse_torch`. This one may be missing without an error.
std::string python_folder();
// The folder that holds the virtual GPU's libraries.
std::string virtual_gpu_folder();
// The folder that holds the libraries which `capture` preloads, and the program that waits for its ranks.
std::string layers_folder();
std::string waiter_path();

// Loads the MPI module and joins the other ranks.
std::unique_ptr<Session> open_session();
// Loads the CUDA module, or the one that REHEARSE_CUDA_MODULE names, and takes this rank's GPU.
std::unique_ptr<Accelerator> open_accelerator();

}  // namespace rehearse::detail
