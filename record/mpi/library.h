#pragma once

#include <mpi.h>

// The real MPI, behind the functions that this layer replaces.
namespace rehearse::detail::mpi_layer {

void* find_real(const char* name);

template <auto& replaced>
auto real_function(const char* name) {
  static const auto found = reinterpret_cast<decltype(&replaced)>(find_real(name));
  return found;
}

// For the functions that api/ replaces. The others are called by their PMPI_ names.
#define REAL(name) ::rehearse::detail::mpi_layer::real_function<PMPI_##name>("PMPI_" #name)

// Handles and constants differ between MPIs, so this comes before any of them is used.
void refuse_another_mpi();

}  // namespace rehearse::detail::mpi_layer
