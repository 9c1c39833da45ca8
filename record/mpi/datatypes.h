#pragma once

#include <memory>

#include "record/mpi/footprint.h"
#include "record/mpi/invocation.h"

namespace rehearse::detail::mpi_layer {

// What a datatype stands for. It outlives the program's handle while a request needs it.
struct Datatype {
  Datatype() = default;
  Datatype(const Datatype&) = delete;
  Datatype& operator=(const Datatype&) = delete;
  ~Datatype();

  SignatureId signature = none<SignatureId>;
  std::uint64_t size = 0;
  std::int64_t extent = 0;
  Footprint footprint;
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  bool owns_handle = false;  // The program has freed its own, and this is a copy.
};

// Null unless a message may have this datatype.
std::shared_ptr<const Datatype> find_datatype(MPI_Datatype handle);
// Before the program's handle is freed.
void forget_datatype(MPI_Datatype handle);

// Equal sequences have one id.
SignatureId signature_of(const std::vector<Data>& sequence);

}  // namespace rehearse::detail::mpi_layer
