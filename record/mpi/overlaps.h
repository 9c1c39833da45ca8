#pragma once

#include "record/mpi/requests.h"

namespace rehearse::detail::mpi_layer {

// Logs it if the one call would write a byte twice, or write one that it is to read.
void note_overlaps(const Request& request, std::span<const ByteRuns> read, std::span<const ByteRuns> written);

}  // namespace rehearse::detail::mpi_layer
