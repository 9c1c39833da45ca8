// The calls that name part of a buffer.

#include <algorithm>

#include "base/text.h"
#include "formats/scenario/program/host.h"
#include "script/sequences.h"

namespace rehearse::detail::program {
namespace {

struct Axis {
  std::uint64_t length;
  std::uint64_t stride_bytes;
};

std::vector<std::uint64_t> sizes_at(const Call& call, std::size_t parameter) {
  const script::Values* items = script::items_of(call[parameter]);
  if (!items) call.refuse(parameter, "a list of ints");
  std::vector<std::uint64_t> sizes;
  for (const Value& item : *items) {
    const auto size = item.get_if<std::int64_t>();
    if (!size || *size < 0 || *size > std::int64_t{1} << 50)
      call.refuse(parameter, "a list of ints from 0 to 2**50");
    sizes.push_back(static_cast<std::uint64_t>(*size));
  }
  return sizes;
}

// The bytes of `whole` that a tensor with these axes has, in row-major order. Inner axes that are contiguous
// become the blocks, the next one their stride, and each position on the outer ones a range.
std::vector<ByteRange> ranges_of_axes(script::Budget& budget, std::span<const ByteRange> whole,
                                      std::vector<Axis> axes, ByteRange part) {
  std::erase_if(axes, [](const Axis& axis) { return axis.length == 1; });
  for (; !axes.empty() && axes.back().stride_bytes == part.length; axes.pop_back())
    part.length *= axes.back().length;
  if (!axes.empty()) {
    if (axes.back().length > most_blocks) fail("a view cannot have more than 2**26 blocks along one axis");
    part.count = static_cast<std::uint32_t>(axes.back().length);
    part.stride = axes.back().stride_bytes;
    axes.pop_back();
  }
  const bool is_contiguous = whole.size() == 1 && whole[0].count == 1;
  std::vector<ByteRange> ranges;
  std::vector<std::uint64_t> position(axes.size());
  for (std::size_t turned = 0; turned <= axes.size();) {
    budget.spend_keeping(sizeof(ByteRange) * (is_contiguous ? 1 : part.count + whole.size()));
    append_part(ranges, whole, part);
    for (turned = 1; turned <= axes.size(); ++turned) {
      const std::size_t axis = axes.size() - turned;
      part.offset += axes[axis].stride_bytes;
      if (++position[axis] < axes[axis].length) break;
      part.offset -= std::exchange(position[axis], 0) * axes[axis].stride_bytes;
    }
  }
  return ranges;
}

}  // namespace

Value Host::make_view(SiteId site, DType dtype, std::span<const ByteRange> ranges) {
  double size = 0;
  std::uint64_t bytes = 0;
  for (const ByteRange& range : ranges) {
    size += static_cast<double>(range.length) * range.count;
    bytes += range.bytes();
    const DType own = plan_.plan().type_of(rank_, range.allocation).dtype;
    if (own != dtype && own != DType::u8)
      fail("only `u8` can be viewed as another dtype, and this buffer is `{}`", name_of(own));
  }
  if (size / static_cast<double>(bytes_of(dtype)) > 0x1p50) fail("the view has more than 2**50 elements");
  const TypeId type = plan_.type({dtype, {static_cast<std::int64_t>(bytes / bytes_of(dtype))}});
  return heap_.make<BufferObject>(*this, builder_->view({type, site}, ranges), type);
}

// Part of a `joined` list is still a list, if it lies in several buffers.
Value Host::make_tensor_view(SiteId site, DType dtype, std::span<const ByteRange> ranges) {
  const Value view = make_view(site, dtype, ranges);
  const bool is_in_one_buffer =
      std::ranges::count(ranges, ranges[0].allocation, &ByteRange::allocation) == std::ssize(ranges);
  if (is_in_one_buffer && (ranges.size() > 1 || ranges[0].count > 1))
    builder_->mark_strided(script::as_object<BufferObject>(view)->id);
  return view;
}

std::optional<Value> Host::BufferObject::slice(const script::Bounds& bounds, const script::CallSite& site) {
  const TensorType whole = host.type_of(*this);
  const Value all = script::make_range(host.heap_, 0, whole.count(), 1);
  const script::Range& taken =
      *script::as<const script::Range>(script::slice_of(host.heap_, all, bounds, site));
  if (taken.step < 0) fail("a slice of a buffer cannot go backwards");
  if (taken.length == 0) return host.make_view(host.site_at(site), whole.dtype, {});
  const std::uint64_t size = bytes_of(whole.dtype);
  const Axis axis{static_cast<std::uint64_t>(taken.length), static_cast<std::uint64_t>(taken.step) * size};
  const ByteRange first{.offset = static_cast<std::uint64_t>(taken.start) * size, .length = size};
  return host.make_tensor_view(
      host.site_at(site), whole.dtype,
      ranges_of_axes(host.heap_.budget, ranges_in(host.plan_.plan(), host.rank_, id), {axis}, first));
}

Value Host::strided(const Call& call) {
  const auto& x = call.object<BufferObject>(0);
  const std::vector<std::uint64_t> shape = sizes_at(call, 1);
  const std::vector<std::uint64_t> strides = sizes_at(call, 2);
  if (strides.size() != shape.size()) call.refuse(2, "a list with one stride for each axis of `shape`");
  const std::int64_t offset = call.has(3) ? call.integer(3) : 0;
  if (offset < 0) call.refuse(3, "at least 0");
  const DType dtype = call.has(4) ? dtype_at(call, 4) : type_of(x).dtype;
  if (std::ranges::count(shape, 0) > 0) return make_view(site_of(call), dtype, {});
  const std::uint64_t size = bytes_of(dtype);
  std::vector<Axis> axes;
  auto last = static_cast<long double>(offset);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    axes.push_back({shape[axis], strides[axis] * size});
    last += static_cast<long double>(shape[axis] - 1) * static_cast<long double>(strides[axis]);
  }
  const std::uint64_t room = type_of(x).bytes() / size;
  if (last >= static_cast<long double>(room))
    fail("the view reaches element {:.0f}, but `x` has {}", last, counted(room, "element"));
  const ByteRange first{.offset = static_cast<std::uint64_t>(offset) * size, .length = size};
  return make_tensor_view(
      site_of(call), dtype,
      ranges_of_axes(call.heap.budget, ranges_in(plan_.plan(), rank_, x.id), axes, first));
}

Value Host::joined(const Call& call) {
  if (call.rest().empty()) fail("`joined` needs at least one buffer");
  const DType dtype = type_of(call.object<BufferObject>(0)).dtype;
  std::vector<ByteRange> ranges;
  for (std::size_t i = 0; i < call.rest().size(); ++i) {
    const auto& part = call.object<BufferObject>(i);
    require_type(call, i, dtype, type_of(part).count(), "with the dtype of the first");
    for (const ByteRange& range : ranges_in(plan_.plan(), rank_, part.id)) {
      call.heap.budget.spend_keeping(sizeof(ByteRange));
      append_range(ranges, range);
    }
  }
  return make_view(site_of(call), dtype, ranges);
}

}  // namespace rehearse::detail::program
