#include "record/mpi/footprint.h"

#include <algorithm>
#include <cstring>

namespace rehearse::detail::mpi_layer {
namespace {

std::uintptr_t stepped(std::uintptr_t address, std::uint64_t steps, std::int64_t stride) {
  return address + steps * static_cast<std::uint64_t>(stride);
}

// Whether one more run of bytes continues `last`, which then has it.
bool continues(ByteRuns& last, const ByteRuns& next) {
  if (last.count == 1 && last.address + last.length == next.address) {
    last.length += next.length;
    return true;
  }
  if (last.length != next.length) return false;
  if (last.count == 1) last.stride = static_cast<std::int64_t>(next.address - last.address);
  if (stepped(last.address, last.count, last.stride) != next.address) return false;
  ++last.count;
  return true;
}

void append_runs(std::vector<ByteRuns>& runs, ByteRuns next) {
  if (next.stride == static_cast<std::int64_t>(next.length)) next = {next.address, next.length * next.count};
  if (runs.empty() || next.count > 1 || !continues(runs.back(), next)) runs.push_back(next);
}

}  // namespace

Footprint Footprint::of_bytes(std::uint64_t length) {
  Footprint bytes;
  if (length > 0) bytes.runs.push_back({0, length});
  return bytes;
}

void Footprint::add(const Footprint& item, std::int64_t offset, std::uint64_t count, std::int64_t stride) {
  if (count == 0) return;
  is_in_order = is_in_order && (count == 1 ? item.is_in_order : item.is_dense());
  for (const ByteRuns& own : item.runs) {
    const std::uintptr_t address = stepped(own.address, 1, offset);
    if (stride == own.stride * static_cast<std::int64_t>(own.count) && own.count > 1) {
      append_runs(runs, {address, own.length, own.stride, own.count * count});
    } else if (own.count < count) {
      // The longer of the two repetitions becomes the stride.
      for (std::uint64_t i = 0; i < own.count; ++i)
        append_runs(runs, {stepped(address, i, own.stride), own.length, stride, count});
    } else {
      for (std::uint64_t i = 0; i < count; ++i)
        append_runs(runs, {stepped(address, i, stride), own.length, own.stride, own.count});
    }
  }
}

void Bounds::cover(std::span<const ByteRuns> runs) {
  for (const ByteRuns& own : runs) {
    const std::uintptr_t last = stepped(own.address, own.count - 1, own.stride);
    first = std::min({first, own.address, last});
    end = std::max(end, std::max(own.address, last) + own.length);
  }
}

void copy_shifted(std::span<const ByteRuns> runs, std::uintptr_t from, std::uintptr_t to) {
  for (const ByteRuns& own : runs) {
    for (std::uint64_t i = 0; i < own.count; ++i) {
      const std::uintptr_t address = stepped(own.address, i, own.stride);
      std::memcpy(pointer_to(address + to), pointer_to(address + from), own.length);
    }
  }
}

}  // namespace rehearse::detail::mpi_layer
