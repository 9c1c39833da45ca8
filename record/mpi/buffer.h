#pragma once

#include "record/mpi/datatypes.h"
#include "record/mpi/shadow.h"

namespace rehearse::detail::mpi_layer {

// The program's memory for one message.
class Buffer {
 public:
  // Nothing if MPI would refuse the count or the datatype.
  static std::optional<Buffer> of(const void* address, MPI_Count count, MPI_Datatype type);

  Data data() const { return {type_->signature, count_}; }
  std::uint64_t bytes() const { return count_ * type_->size; }
  std::span<const ByteRuns> runs() const;
  Bounds bounds() const;

  // A message travels as its packed bytes, so that a sparse buffer has a small shadow.
  Shadow packed() const;
  // Bytes of the buffer that a short message does not reach stay as they are.
  void unpack(const Shadow& shadow, std::uint64_t length) const;
  // Where the packed bytes can go directly. Null unless they lie in one run.
  void* dense_address() const { return scattered_.empty() ? pointer_to(dense_.address) : nullptr; }

 private:
  void* address_ = nullptr;
  std::uint64_t count_ = 0;
  std::shared_ptr<const Datatype> type_;
  ByteRuns dense_;  // It stands for `scattered_` if that is empty.
  std::vector<ByteRuns> scattered_;
};

// A count and a datatype for any number of packed bytes, though a count is an `int`.
struct PackedBytes {
  explicit PackedBytes(std::uint64_t bytes);
  PackedBytes(const PackedBytes&) = delete;
  PackedBytes& operator=(const PackedBytes&) = delete;
  ~PackedBytes();

  int count = 1;
  MPI_Datatype type = MPI_PACKED;
};

// The program gives these bytes to the call. Returns whether guards can watch them.
bool hand_to_call(MpiCall& call, std::span<const ByteRuns> runs, bool is_written);

}  // namespace rehearse::detail::mpi_layer
