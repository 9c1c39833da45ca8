#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "record/log/records.h"

namespace rehearse::detail::call_log::mpi {

// Unlike a `SignatureId`, it is the same on every rank.
enum class TypeIndex : std::uint32_t {};

// A count of one datatype.
struct Amount {
  TypeIndex type = none<TypeIndex>;
  std::uint64_t count = 0;

  auto operator<=>(const Amount&) const = default;
};

// The type signatures of a job. None is ever spelt out, so comparing two takes time in their depth and not
// in their length.
class Signatures {
 public:
  // These two throw `BadRecord` if the type is empty of meaning or too large.
  TypeIndex add_basic(const std::string& name, std::uint64_t bytes);
  TypeIndex add_sequence(std::vector<Amount> sequence);
  void require_possible(const Amount& amount) const;

  std::uint64_t elements_of(const Amount& amount) const {
    return types_[amount.type].elements * amount.count;
  }
  std::uint64_t bytes_of(const Amount& amount) const { return types_[amount.type].bytes * amount.count; }
  // The position of the first element that differs, among those that both have.
  std::optional<std::uint64_t> first_difference(const Amount& a, const Amount& b) const;
  // Of the basic type at a position.
  const std::string& name_at(const Amount& amount, std::uint64_t element) const;

 private:
  // A polynomial hash of a list of elements, with the power that shifts another past it.
  struct Hash {
    std::uint64_t value = 0;
    std::uint64_t shift = 1;

    Hash then(const Hash& later) const;
    Hash times(std::uint64_t count) const;
  };
  struct Type {
    std::string name;
    std::vector<Amount> sequence;
    std::uint64_t elements = 0;
    std::uint64_t bytes = 0;
    Hash hash;
  };

  // The hash of the elements before a position, and the basic type there if that is not the end.
  std::pair<Hash, TypeIndex> walk_to(const Amount& amount, std::uint64_t element) const;

  Table<TypeIndex, Type> types_;
  std::map<std::pair<std::string, std::uint64_t>, TypeIndex> basics_;
  std::map<std::vector<Amount>, TypeIndex> sequences_;
};

}  // namespace rehearse::detail::call_log::mpi
