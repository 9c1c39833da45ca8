#include "record/gpu/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

namespace rehearse::detail::gpu {
namespace {

// Two small integers side by side seldom look like such an address.
constexpr std::uintptr_t first_address = 0x2B7D'C000'0000;
constexpr std::uint64_t block_bytes = 2 << 20;
std::uintptr_t next_address = first_address;

// With at least one byte to spare, so that no region's end is another's beginning.
std::uint64_t room_for(std::uint64_t bytes) { return (bytes / block_bytes + 1) * block_bytes; }

struct Axis {
  std::uint64_t stride;  // In bytes.
  std::uint64_t count;

  auto operator<=>(const Axis&) const = default;
};

// The first is the contiguous run of bytes. Axes that continue each other are one, and those of an expanded
// tensor, which only repeat its elements, are left out.
std::vector<Axis> merged_axes(const TensorUse& tensor) {
  std::vector<Axis> given;
  for (std::size_t i = 0; i < tensor.sizes.size(); ++i) {
    if (tensor.sizes[i] > 1 && tensor.strides[i] > 0)
      given.push_back(
          {tensor.strides[i] * tensor.element_bytes, static_cast<std::uint64_t>(tensor.sizes[i])});
  }
  std::ranges::sort(given);
  std::vector<Axis> axes{{1, tensor.element_bytes}};
  for (const Axis& axis : given) {
    Axis& inner = axes.back();
    if (axis.stride % inner.stride == 0 && axis.stride <= inner.stride * inner.count) {
      inner.count += (axis.count - 1) * (axis.stride / inner.stride);
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

// A range has one stride, so the longest axis gets it and the others are spelt out.
std::vector<Range> ranges_along(std::vector<Axis> axes, AllocationId allocation, std::uint64_t offset) {
  std::vector<Range> ranges{{allocation, offset, axes[0].count}};
  axes.erase(axes.begin());
  if (axes.empty()) return ranges;
  const auto longest = std::ranges::max_element(axes, {}, &Axis::count);
  ranges[0].stride = longest->stride;
  ranges[0].count = static_cast<std::uint32_t>(longest->count);
  axes.erase(longest);
  for (const Axis& axis : axes) {
    const std::size_t inner = ranges.size();
    for (std::size_t i = 0; i < inner * (axis.count - 1); ++i) {
      Range next = ranges[i];
      next.offset += axis.stride;
      ranges.push_back(next);
    }
  }
  return ranges;
}

}  // namespace

Span TensorUse::span() const {
  std::uint64_t elements = 1;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) return {address, address, is_written};
    elements += (sizes[i] - 1) * strides[i];
  }
  return {address, address + elements * element_bytes, is_written};
}

std::vector<Span> TensorUse::runs() const {
  std::vector<Span> runs;
  if (span().end == address) return runs;
  for (const Range& range : ranges_along(merged_axes(*this), none<AllocationId>, address)) {
    for (std::uint64_t i = 0; i < range.count; ++i)
      runs.push_back(
          {range.offset + i * range.stride, range.offset + i * range.stride + range.length, is_written});
  }
  return runs;
}

std::vector<TensorUse> tensors_in(std::span<const std::int64_t> words) {
  constexpr std::size_t head = 5;
  std::vector<TensorUse> tensors;
  while (!words.empty()) {
    const auto axes = static_cast<std::size_t>(words[4]);
    tensors.push_back({static_cast<std::uintptr_t>(words[0]), words[1] != 0, static_cast<DType>(words[2]),
                       static_cast<std::uint64_t>(words[3]), words.subspan(head, axes),
                       words.subspan(head + axes, axes)});
    words = words.subspan(head + 2 * axes);
  }
  return tensors;
}

// A caching allocator chooses between equal blocks by their addresses, so these must come in one order in
// every run. They are asked for in a part of the address space that nothing else uses. Whole blocks are
// mapped, so that neighbours merge, since a process may have only so many mappings.
void* Memory::map(std::uint64_t bytes) {
  if (bytes > first_address) return nullptr;
  void* wish = reinterpret_cast<void*>(next_address);  // NOLINT(performance-no-int-to-ptr)
  void* address =
      mmap(wish, room_for(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) return nullptr;
  if (bytes < block_bytes) madvise(address, block_bytes, MADV_NOHUGEPAGE);
  next_address += room_for(bytes);
  return address;
}

void Memory::unmap(void* address, std::uint64_t bytes) { munmap(address, room_for(bytes)); }

bool Memory::is_near_mapped(std::uintptr_t address) {
  constexpr std::uintptr_t margin = 1U << 30U;
  return address >= first_address - margin && address < next_address + margin;
}

Memory::Region& Memory::add(const void* address, std::uint64_t bytes, int device) {
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  has_had_any_ = true;
  if (!is_near_mapped(first))
    registered_ = {std::min(registered_.first, first), std::max(registered_.end, first + bytes)};
  return regions_[first] = {first, bytes, device,
                            part_.declare<AllocationId>(Allocation{.stack = caller().stack, .bytes = bytes})};
}

bool Memory::overflows(const void* address, std::uint64_t bytes) const {
  const Region* region = find(address);
  return region && bytes > region->address + region->bytes - reinterpret_cast<std::uintptr_t>(address);
}

std::optional<Memory::Region> Memory::remove(const void* address) {
  const auto node = regions_.extract(reinterpret_cast<std::uintptr_t>(address));
  return node ? std::optional(node.mapped()) : std::nullopt;
}

const Memory::Region* Memory::find(std::uintptr_t address) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return address - region.address < region.bytes ? &region : nullptr;
}

bool Memory::take(int device, std::uint64_t bytes, std::uint64_t capacity) {
  if (bytes > capacity - used_[device]) return false;
  used_[device] += bytes;
  return true;
}

void Memory::place(const void* address, std::uint64_t bytes, FrameId stack) {
  const Operand whole = operand_of(address, bytes);
  if (whole.ranges.empty()) return;
  placements_[address] = stack;
  part_.act(Placement{stack, whole.ranges[0].allocation, whole.ranges[0].offset, bytes});
}

FrameId Memory::placed_by(const void* address) const {
  const auto found = placements_.find(address);
  return found == placements_.end() ? none<FrameId> : found->second;
}

Operand Memory::operand_of(const TensorUse& tensor) const {
  const Span span = tensor.span();
  if (span.first == span.end) return {tensor.dtype};
  const std::vector<Axis> axes = merged_axes(tensor);
  std::uint64_t bytes = 1;
  for (const Axis& axis : axes) bytes *= axis.count;
  Operand operand{tensor.dtype, tensor.dtype == DType::u8 ? bytes : bytes / tensor.element_bytes};
  const Region* region = find(span.first);
  if (region && span.end - region->address <= region->bytes)
    operand.ranges = ranges_along(axes, region->allocation, span.first - region->address);
  return operand;
}

Operand Memory::operand_of(const void* address, std::uint64_t bytes, DType dtype,
                           std::uint64_t element_bytes) const {
  const auto count = static_cast<std::int64_t>(bytes / element_bytes);
  const std::int64_t stride = 1;
  return operand_of(
      {reinterpret_cast<std::uintptr_t>(address), false, dtype, element_bytes, {&count, 1}, {&stride, 1}});
}

}  // namespace rehearse::detail::gpu
