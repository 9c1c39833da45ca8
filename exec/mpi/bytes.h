#pragma once

#include <mpi.h>

#include <cstddef>
#include <limits>
#include <optional>

namespace rehearse::detail {

// Any number of bytes as a count and a datatype, although MPI counts in `int`.
class ByteCount {
 public:
  explicit ByteCount(std::size_t bytes) {
    if (bytes <= std::numeric_limits<int>::max()) {
      count_ = static_cast<int>(bytes);
    } else {
      make_type(bytes);
    }
  }
  ByteCount(const ByteCount&) = delete;
  ByteCount& operator=(const ByteCount&) = delete;
  ~ByteCount() {
    if (type_ != MPI_BYTE) MPI_Type_free(&type_);
  }

  int count() const { return count_; }
  MPI_Datatype type() const { return type_; }

 private:
  void make_type(std::size_t bytes);

  int count_ = 1;
  MPI_Datatype type_ = MPI_BYTE;
};

// A message whose size is known before it is received, so that none is ever truncated. A synchronous send
// does not finish until `receive` is called.
struct Arrival {
  MPI_Message message;
  int sender;
  int tag;
  std::size_t size;

  void receive(void* memory, MPI_Request* request);
};

std::optional<Arrival> next_arrival(MPI_Comm communicator, int tag);

}  // namespace rehearse::detail
