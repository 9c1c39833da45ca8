#pragma once

#include <memory>

#include "record/mpi/footprint.h"
#include "record/mpi/invocation.h"
#include "record/mpi/shadow.h"

namespace rehearse::detail::mpi_layer {

// One of a collective's two buffers.
struct Side {
  Footprint read;
  Footprint written;
  // It is laid out as the buffer is, since a reduction needs the program's datatype.
  Shadow shadow;
  std::uintptr_t shift = 0;  // From a byte of the buffer to its place in the shadow.

  Bounds bounds() const {
    Bounds both;
    both.cover(read.runs);
    both.cover(written.runs);
    return both;
  }
};

// What a collective needs for as long as it is under way.
struct Exchange {
  // Bytes that are written are copied in too, so that those which no data reaches stay as they were.
  void copy_in() const {
    for (const Side* side : {&input, &output}) {
      if (side->shadow.data() == nullptr) continue;
      copy_shifted(side->read.runs, 0, side->shift);
      copy_shifted(side->written.runs, 0, side->shift);
    }
  }
  void copy_out() const {
    if (output.shadow.data() != nullptr) copy_shifted(output.written.runs, output.shift, 0);
  }

  MpiCollective record;
  Side input;
  Side output;
  std::vector<std::vector<std::byte>> arrays;  // Copies of counts, displacements and datatypes.
  std::vector<int> flat_layout;  // The counts and then the displacements of a call in its place.
  MPI_Request persistent = MPI_REQUEST_NULL;
};

}  // namespace rehearse::detail::mpi_layer
