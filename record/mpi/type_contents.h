#pragma once

#include <optional>
#include <span>
#include <vector>

#include "record/mpi/footprint.h"
#include "record/mpi/library.h"

namespace rehearse::detail::mpi_layer {

// The call that made a datatype.
struct TypeContents {
  explicit TypeContents(MPI_Datatype handle);
  TypeContents(const TypeContents&) = delete;
  TypeContents& operator=(const TypeContents&) = delete;
  ~TypeContents();

  bool is_predefined() const { return types.empty(); }

  int combiner = 0;
  std::vector<std::int64_t> numbers;  // In the order of the call's arguments.
  std::vector<MPI_Datatype> types;
};

struct Element {
  const Footprint* footprint;
  std::int64_t extent;
};

// `elements` describes `contents.types`. Nothing for a constructor that MPI 3 does not have.
std::optional<Footprint> footprint_of(const TypeContents& contents, std::span<const Element> elements);

}  // namespace rehearse::detail::mpi_layer
