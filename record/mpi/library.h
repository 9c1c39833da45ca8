#pragma once

#include <mpi.h>

#include <array>

// The real MPI, behind the functions that this layer replaces.
namespace rehearse::detail::mpi_layer {

void* find_real(const char* name);

// The name tells the instances apart. With the function in its place, g++ 12 emits some of them twice.
template <std::array name>
void* real_function() {
  static void* const found = find_real(name.data());
  return found;
}

// For the functions that api/ replaces. The others are called by their PMPI_ names.
#define REAL(name)                          \
  reinterpret_cast<decltype(&PMPI_##name)>( \
      ::rehearse::detail::mpi_layer::real_function<std::to_array("PMPI_" #name)>())

// Handles and constants differ between MPIs, so this comes before any of them is used.
void refuse_another_mpi();

}  // namespace rehearse::detail::mpi_layer
