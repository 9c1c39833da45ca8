#include "record/mpi/type_contents.h"

#include <algorithm>

namespace rehearse::detail::mpi_layer {
namespace {

using Numbers = std::span<const std::int64_t>;

#if MPI_VERSION >= 4
using ContentCount = MPI_Count;
#else
using ContentCount = int;
#endif

struct TypeEnvelope {
  ContentCount integers = 0;
  ContentCount addresses = 0;
  ContentCount large_counts = 0;
  ContentCount types = 0;
  int combiner = 0;
};

TypeEnvelope envelope_of_type(MPI_Datatype handle) {
  TypeEnvelope found;
#if MPI_VERSION >= 4
  PMPI_Type_get_envelope_c(handle, &found.integers, &found.addresses, &found.large_counts, &found.types,
                           &found.combiner);
#else
  PMPI_Type_get_envelope(handle, &found.integers, &found.addresses, &found.types, &found.combiner);
#endif
  return found;
}

void add_block(Footprint& whole, const Element& element, std::int64_t offset, std::int64_t length) {
  whole.add(*element.footprint, offset, static_cast<std::uint64_t>(length), element.extent);
}

Footprint strided(const Element& element, std::int64_t count, std::int64_t length, std::int64_t stride) {
  Footprint block;
  add_block(block, element, 0, length);
  Footprint whole;
  whole.add(block, 0, static_cast<std::uint64_t>(count), stride);
  return whole;
}

// There may be one element, and one length, for all the blocks.
Footprint indexed(std::span<const Element> elements, Numbers lengths, Numbers offsets, std::int64_t unit) {
  Footprint whole;
  for (std::size_t i = 0; i < offsets.size(); ++i)
    add_block(whole, elements[i % elements.size()], offsets[i] * unit, lengths[i % lengths.size()]);
  return whole;
}

// Along one dimension of an array: blocks of `length` from `first` on, which begin `period` apart.
struct Slices {
  std::int64_t size;
  std::int64_t first;
  std::int64_t length;
  std::int64_t period;
};

Footprint sliced(const Element& element, std::vector<Slices> dimensions, std::int64_t order) {
  if (order == MPI_ORDER_C) std::ranges::reverse(dimensions);
  Footprint inner = *element.footprint;
  std::int64_t step = element.extent;
  for (const Slices& slices : dimensions) {
    Footprint outer;
    for (std::int64_t first = slices.first; first < slices.size; first += slices.period)
      add_block(outer, {&inner, step}, first * step, std::min(slices.length, slices.size - first));
    inner = std::move(outer);
    step *= slices.size;
  }
  return inner;
}

Footprint subarray(const Element& element, Numbers numbers) {
  const auto count = static_cast<std::size_t>(numbers[0]);
  std::vector<Slices> dimensions;
  for (std::size_t i = 1; i <= count; ++i)
    dimensions.push_back({numbers[i], numbers[i + 2 * count], numbers[i + count], numbers[i]});
  return sliced(element, dimensions, numbers.back());
}

Footprint distributed_array(const Element& element, Numbers numbers) {
  std::int64_t rank = numbers[1];
  const auto count = static_cast<std::size_t>(numbers[2]);
  std::vector<Slices> dimensions(count);
  // The grid of processes is in C's order, whatever the array's is.
  for (std::size_t i = count; i-- > 0;) {
    const std::int64_t size = numbers[3 + i];
    const std::int64_t distribution = numbers[3 + count + i];
    const std::int64_t processes = numbers[3 + 3 * count + i];
    std::int64_t length = numbers[3 + 2 * count + i];
    if (distribution == MPI_DISTRIBUTE_NONE || length == MPI_DISTRIBUTE_DFLT_DARG)
      length = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
    dimensions[i] = {size, rank % processes * length, length, processes * length};
    rank /= processes;
  }
  return sliced(element, dimensions, numbers.back());
}

}  // namespace

TypeContents::TypeContents(MPI_Datatype handle) {
  const TypeEnvelope counts = envelope_of_type(handle);
  combiner = counts.combiner;
  if (counts.types == 0) return;
  std::vector<int> integers(counts.integers);
  std::vector<MPI_Aint> addresses(counts.addresses);
  std::vector<MPI_Count> large_counts(counts.large_counts);
  types.resize(counts.types);
#if MPI_VERSION >= 4
  PMPI_Type_get_contents_c(handle, counts.integers, counts.addresses, counts.large_counts, counts.types,
                           integers.data(), addresses.data(), large_counts.data(), types.data());
#else
  PMPI_Type_get_contents(handle, counts.integers, counts.addresses, counts.types, integers.data(),
                         addresses.data(), types.data());
#endif
  numbers.assign(integers.begin(), integers.end());
  numbers.insert(numbers.end(), addresses.begin(), addresses.end());
  const int before_large = combiner == MPI_COMBINER_SUBARRAY ? 1 : combiner == MPI_COMBINER_DARRAY ? 3 : 0;
  numbers.insert(numbers.begin() + before_large, large_counts.begin(), large_counts.end());
}

TypeContents::~TypeContents() {
  for (MPI_Datatype& type : types)
    if (envelope_of_type(type).types > 0) REAL(Type_free)(&type);
}

std::optional<Footprint> footprint_of(const TypeContents& contents, std::span<const Element> elements) {
  const Numbers numbers = contents.numbers;
  const Element& element = elements[0];
  const auto blocks = [&](std::size_t lengths, std::int64_t unit) {
    return indexed(elements, numbers.subspan(1, lengths), numbers.subspan(1 + lengths), unit);
  };
  switch (contents.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
      return *element.footprint;
    case MPI_COMBINER_CONTIGUOUS:
      return strided(element, 1, numbers[0], 0);
    case MPI_COMBINER_VECTOR:
      return strided(element, numbers[0], numbers[1], numbers[2] * element.extent);
    case MPI_COMBINER_HVECTOR:
      return strided(element, numbers[0], numbers[1], numbers[2]);
    case MPI_COMBINER_INDEXED:
      return blocks(numbers.size() / 2, element.extent);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
      return blocks(numbers.size() / 2, 1);
    case MPI_COMBINER_INDEXED_BLOCK:
      return blocks(1, element.extent);
    case MPI_COMBINER_HINDEXED_BLOCK:
      return blocks(1, 1);
    case MPI_COMBINER_SUBARRAY:
      return subarray(element, numbers);
    case MPI_COMBINER_DARRAY:
      return distributed_array(element, numbers);
    default:
      return std::nullopt;
  }
}

}  // namespace rehearse::detail::mpi_layer
