#include "record/mpi/buffer.h"

#include <array>
#include <climits>
#include <cstring>

#include "record/gpu/host_use.h"
#include "record/mpi/communicators.h"

namespace rehearse::detail::mpi_layer {
namespace {

// Unlike MPI_Pack and MPI_Unpack, a message to oneself may be of any size, and may end within an element.
void convert(const void* from, int from_count, MPI_Datatype from_type, void* to, int to_count,
             MPI_Datatype to_type) {
  REAL(Sendrecv)
  (from, from_count, from_type, 0, 0, to, to_count, to_type, 0, 0, own_self(), MPI_STATUS_IGNORE);
}

}  // namespace

std::optional<Buffer> Buffer::of(const void* address, MPI_Count count, MPI_Datatype type) {
  Buffer buffer;
  buffer.type_ = find_datatype(type);
  if (count < 0 || !buffer.type_) return std::nullopt;
  buffer.address_ = const_cast<void*>(address);
  buffer.count_ = static_cast<std::uint64_t>(count);
  if (buffer.bytes() == 0) return buffer;
  const Datatype& element = *buffer.type_;
  const auto base = reinterpret_cast<std::uintptr_t>(address);
  if (element.footprint.is_dense() &&
      (count == 1 || element.extent == static_cast<std::int64_t>(element.size))) {
    buffer.dense_ = {base + element.footprint.runs[0].address, buffer.bytes()};
    return buffer;
  }
  if (count > INT_MAX) return std::nullopt;
  Footprint whole;
  whole.add(element.footprint, static_cast<std::int64_t>(base), buffer.count_, element.extent);
  buffer.scattered_ = std::move(whole.runs);
  return buffer;
}

std::span<const ByteRuns> Buffer::runs() const {
  if (dense_.length > 0) return {&dense_, 1};
  return scattered_;
}

Bounds Buffer::bounds() const {
  Bounds found;
  found.cover(runs());
  return found;
}

Shadow Buffer::packed() const {
  Shadow shadow(bytes());
  if (dense_.length > 0) {
    std::memcpy(shadow.data(), dense_address(), dense_.length);
  } else if (!scattered_.empty()) {
    const PackedBytes all(bytes());
    convert(address_, static_cast<int>(count_), type_->handle, shadow.data(), all.count, all.type);
  }
  return shadow;
}

void Buffer::unpack(const Shadow& shadow, std::uint64_t length) const {
  if (length == 0) return;
  if (dense_.length > 0) {
    std::memcpy(dense_address(), shadow.data(), length);
  } else {
    const PackedBytes some(length);
    convert(shadow.data(), some.count, some.type, address_, static_cast<int>(count_), type_->handle);
  }
}

PackedBytes::PackedBytes(std::uint64_t bytes) {
  if (bytes <= INT_MAX) {
    count = static_cast<int>(bytes);
    return;
  }
  constexpr int chunk_bytes = 1 << 30;
  std::array<MPI_Datatype, 2> types{MPI_DATATYPE_NULL, MPI_PACKED};
  PMPI_Type_contiguous(chunk_bytes, MPI_PACKED, types.data());
  const std::array lengths{static_cast<int>(bytes / chunk_bytes), static_cast<int>(bytes % chunk_bytes)};
  const std::array<MPI_Aint, 2> offsets{0, static_cast<MPI_Aint>(bytes) - lengths[1]};
  PMPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &type);
  PMPI_Type_commit(&type);
  REAL(Type_free)(types.data());
}

PackedBytes::~PackedBytes() {
  if (type != MPI_PACKED) REAL(Type_free)(&type);
}

bool hand_to_call(MpiCall& call, std::span<const ByteRuns> runs, bool is_written) {
  if (runs.empty()) return false;
  recorder::note_use(call.function, runs, is_written);
  std::optional<gpu::HostUse> use = gpu::use_on_host(runs, is_written);
  if (!use) return true;
  (is_written ? call.accesses.writes : call.accesses.reads).push_back(std::move(use->operand));
  return !use->is_on_device;
}

}  // namespace rehearse::detail::mpi_layer
