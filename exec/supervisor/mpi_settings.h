#pragma once

#include <cstdint>
#include <string>

#include "exec/supervisor/child_process.h"

namespace rehearse::detail {

// The variables with which `mpirun` starts so many ranks on this machine alone, whatever its cores, and keeps
// its files in `folder`. Each MPI ignores those of the others.
Variables local_mpi_settings(std::uint32_t ranks, const std::string& folder);

}  // namespace rehearse::detail
