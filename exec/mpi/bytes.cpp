#include "exec/mpi/bytes.h"

#include <array>

namespace rehearse::detail {

void ByteCount::make_type(std::size_t bytes) {
  constexpr std::size_t block_size = 1U << 30U;
  MPI_Datatype block = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(block_size, MPI_BYTE, &block);
  const std::size_t rest = bytes % block_size;
  const std::array counts{static_cast<int>(bytes / block_size), static_cast<int>(rest)};
  const std::array<MPI_Aint, 2> offsets{0, static_cast<MPI_Aint>(bytes - rest)};
  const std::array types{block, MPI_BYTE};
  MPI_Type_create_struct(2, counts.data(), offsets.data(), types.data(), &type_);
  MPI_Type_commit(&type_);
  MPI_Type_free(&block);
}

void Arrival::receive(void* memory, MPI_Request* request) {
  const ByteCount size_for_mpi(size);
  MPI_Imrecv(memory, size_for_mpi.count(), size_for_mpi.type(), &message, request);
}

std::optional<Arrival> next_arrival(MPI_Comm communicator, int tag) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Improbe(MPI_ANY_SOURCE, tag, communicator, &found, &message, &status);
  if (found == 0) return std::nullopt;
  MPI_Count size = 0;
  MPI_Get_elements_x(&status, MPI_BYTE, &size);
  return Arrival{message, status.MPI_SOURCE, status.MPI_TAG, static_cast<std::size_t>(size)};
}

}  // namespace rehearse::detail
