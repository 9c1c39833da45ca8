#include "record/mpi/datatypes.h"

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "record/mpi/communicators.h"
#include "record/mpi/type_contents.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct KnownTypes {
  std::unordered_map<MPI_Datatype, std::shared_ptr<Datatype>> by_handle;
  std::map<std::string, SignatureId> basic;
  std::map<std::vector<std::pair<SignatureId, std::uint64_t>>, SignatureId> sequences;
};

KnownTypes& known_types() {
  static auto* const known = new KnownTypes;
  return *known;
}

std::string basic_name(MPI_Datatype handle, const TypeContents& contents, std::uint64_t size) {
  // Those of MPI_Type_create_f90_real and its like have no names.
  if (contents.combiner == MPI_COMBINER_F90_REAL) return "MPI_REAL" + std::to_string(size);
  if (contents.combiner == MPI_COMBINER_F90_COMPLEX) return "MPI_COMPLEX" + std::to_string(size);
  if (contents.combiner == MPI_COMBINER_F90_INTEGER) return "MPI_INTEGER" + std::to_string(size);
  if (handle == MPI_LONG_LONG || handle == MPI_LONG_LONG_INT) return "MPI_LONG_LONG";
  if (handle == MPI_C_COMPLEX || handle == MPI_C_FLOAT_COMPLEX) return "MPI_C_FLOAT_COMPLEX";
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  PMPI_Type_get_name(handle, name.data(), &length);
  return name.data();
}

// Fortran's `real(8)` is its `double precision`, so programs use both names for one variable.
std::string usual_name(std::string name, std::uint64_t size) {
  const std::array<std::tuple<const char*, MPI_Datatype, const char*>, 5> defaults{{
      {"MPI_INTEGER", MPI_INTEGER, "MPI_INTEGER"},
      {"MPI_REAL", MPI_REAL, "MPI_REAL"},
      {"MPI_REAL", MPI_DOUBLE_PRECISION, "MPI_DOUBLE_PRECISION"},
      {"MPI_COMPLEX", MPI_COMPLEX, "MPI_COMPLEX"},
      {"MPI_COMPLEX", MPI_DOUBLE_COMPLEX, "MPI_DOUBLE_COMPLEX"},
  }};
  for (const auto& [family, type, usual] : defaults) {
    if (name != family + std::to_string(size) || type == MPI_DATATYPE_NULL) continue;
    int usual_size = 0;
    PMPI_Type_size(type, &usual_size);
    if (std::cmp_equal(usual_size, size)) return usual;
  }
  return name;
}

// The parts of a type for MPI_MINLOC and MPI_MAXLOC.
std::optional<std::array<MPI_Datatype, 2>> pair_in(MPI_Datatype handle) {
  const std::array<std::array<MPI_Datatype, 3>, 9> pairs{{
      {MPI_FLOAT_INT, MPI_FLOAT, MPI_INT},
      {MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT},
      {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT},
      {MPI_LONG_INT, MPI_LONG, MPI_INT},
      {MPI_SHORT_INT, MPI_SHORT, MPI_INT},
      {MPI_2INT, MPI_INT, MPI_INT},
      {MPI_2REAL, MPI_REAL, MPI_REAL},
      {MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION},
      {MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER},
  }};
  for (const auto& [whole, first, second] : pairs)
    if (whole == handle) return std::array{first, second};
  return std::nullopt;
}

std::shared_ptr<Datatype> describe_type(MPI_Datatype handle);

void describe_predefined(Datatype& type, const TypeContents& contents) {
  if (const auto pair = pair_in(type.handle)) {
    const auto first = describe_type((*pair)[0]);
    const auto second = describe_type((*pair)[1]);
    type.signature = signature_of({{first->signature, 1}, {second->signature, 1}});
    type.footprint = first->footprint;
    type.footprint.add(second->footprint, static_cast<std::int64_t>(std::max(first->size, second->size)));
    return;
  }
  const std::string name = usual_name(basic_name(type.handle, contents, type.size), type.size);
  const auto [known, is_new] = known_types().basic.try_emplace(name);
  if (is_new) known->second = part().declare<SignatureId>(Signature{part().text(name), type.size, {}});
  type.signature = known->second;
  type.footprint = Footprint::of_bytes(type.size);
}

bool describe_derived(Datatype& type, const TypeContents& contents) {
  std::vector<std::shared_ptr<Datatype>> kept;
  std::vector<Element> elements;
  std::vector<Data> sequence;
  const bool is_struct = contents.combiner == MPI_COMBINER_STRUCT;
  for (std::size_t i = 0; i < contents.types.size(); ++i) {
    const auto& inner = kept.emplace_back(describe_type(contents.types[i]));
    if (!inner) return false;
    elements.push_back({&inner->footprint, inner->extent});
    if (inner->size == 0) continue;
    const auto count =
        is_struct ? static_cast<std::uint64_t>(contents.numbers[1 + i]) : type.size / inner->size;
    sequence.push_back({inner->signature, count});
  }
  std::optional<Footprint> footprint = footprint_of(contents, elements);
  if (!footprint) return false;
  type.footprint = std::move(*footprint);
  type.signature = signature_of(sequence);
  return true;
}

std::shared_ptr<Datatype> describe_type(MPI_Datatype handle) {
  const auto known = known_types().by_handle.find(handle);
  if (known != known_types().by_handle.end()) return known->second;
  auto type = std::make_shared<Datatype>();
  MPI_Count size = 0;
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  PMPI_Type_size_x(handle, &size);
  PMPI_Type_get_extent(handle, &lower_bound, &extent);
  type->handle = handle;
  type->size = static_cast<std::uint64_t>(size);
  type->extent = extent;
  if (size == 0) {
    type->signature = signature_of({});
    return type;
  }
  const TypeContents contents(handle);
  if (!contents.is_predefined()) return describe_derived(*type, contents) ? type : nullptr;
  describe_predefined(*type, contents);
  return known_types().by_handle[handle] = type;
}

// MPI tells whether a datatype is committed only by refusing a call.
bool is_fit_for_messages(MPI_Datatype handle) {
  const char nothing = 0;
  return REAL(Send)(&nothing, 1, handle, MPI_PROC_NULL, 0, own_self()) == MPI_SUCCESS;
}

}  // namespace

Datatype::~Datatype() {
  if (owns_handle) REAL(Type_free)(&handle);
}

std::shared_ptr<const Datatype> find_datatype(MPI_Datatype handle) {
  auto& by_handle = known_types().by_handle;
  if (const auto known = by_handle.find(handle); known != by_handle.end()) return known->second;
  if (handle == MPI_DATATYPE_NULL || !is_fit_for_messages(handle)) return nullptr;
  std::shared_ptr<Datatype> type = describe_type(handle);
  if (type) by_handle[handle] = type;
  return type;
}

void forget_datatype(MPI_Datatype handle) {
  const auto known = known_types().by_handle.extract(handle);
  if (known.empty() || known.mapped().use_count() == 1) return;
  // MPI_Type_dup would call the program's functions for copying attributes.
  Datatype& type = *known.mapped();
  PMPI_Type_contiguous(1, handle, &type.handle);
  PMPI_Type_commit(&type.handle);
  type.owns_handle = true;
}

SignatureId signature_of(const std::vector<Data>& sequence) {
  std::vector<std::pair<SignatureId, std::uint64_t>> key;
  for (const auto& [signature, count] : sequence) {
    if (count == 0) continue;
    if (key.empty() || key.back().first != signature) key.emplace_back(signature, 0);
    key.back().second += count;
  }
  if (key.size() == 1 && key[0].second == 1) return key[0].first;
  const auto [known, is_new] = known_types().sequences.try_emplace(key);
  if (is_new) {
    Signature record;
    for (const auto& [signature, count] : key) record.sequence.push_back({signature, count});
    known->second = part().declare<SignatureId>(record);
  }
  return known->second;
}

}  // namespace rehearse::detail::mpi_layer
