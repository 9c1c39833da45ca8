#include "record/log/mpi/signatures.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log::mpi {
namespace {

constexpr std::uint64_t prime = (std::uint64_t{1} << 61U) - 1;
constexpr std::uint64_t base = 0x1234'5678'9ABC'DEF1;

std::uint64_t product(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>(__uint128_t{a} * b % prime);
}

}  // namespace

Signatures::Hash Signatures::Hash::then(const Hash& later) const {
  return {(value + product(shift, later.value)) % prime, product(shift, later.shift)};
}

Signatures::Hash Signatures::Hash::times(std::uint64_t count) const {
  Hash all;
  for (Hash doubled = *this; count > 0; count /= 2, doubled = doubled.then(doubled)) {
    if (count % 2 == 1) all = all.then(doubled);
  }
  return all;
}

TypeIndex Signatures::add_basic(const std::string& name, std::uint64_t bytes) {
  if (bytes == 0 || bytes > most_elements) throw BadRecord("a basic datatype has an impossible size");
  const auto [known, is_new] = basics_.try_emplace({name, bytes});
  if (is_new) known->second = types_.add({name, {}, 1, bytes, {mix(hash_bytes(name), bytes) % prime, base}});
  return known->second;
}

TypeIndex Signatures::add_sequence(std::vector<Amount> sequence) {
  for (const Amount& amount : sequence) require_possible(amount);
  std::erase_if(sequence, [&](const Amount& amount) { return elements_of(amount) == 0; });
  if (const auto known = sequences_.find(sequence); known != sequences_.end()) return known->second;
  Type type{.sequence = sequence};
  for (const Amount& amount : sequence) {
    type.elements += elements_of(amount);
    type.bytes += bytes_of(amount);
    if (type.bytes > most_elements) throw BadRecord("a datatype has more than 2**50 bytes");
    type.hash = type.hash.then(types_[amount.type].hash.times(amount.count));
  }
  return sequences_[std::move(sequence)] = types_.add(std::move(type));
}

void Signatures::require_possible(const Amount& amount) const {
  if (amount.count > most_elements / std::max<std::uint64_t>(types_[amount.type].bytes, 1))
    throw BadRecord("a call's data has more than 2**50 bytes");
}

std::pair<Signatures::Hash, TypeIndex> Signatures::walk_to(const Amount& amount,
                                                           std::uint64_t element) const {
  Hash before;
  for (TypeIndex at = amount.type;;) {
    const Type& type = types_[at];
    before = before.then(type.hash.times(element / type.elements));
    element %= type.elements;
    if (type.sequence.empty()) return {before, at};
    for (const Amount& part : type.sequence) {
      at = part.type;
      if (element < elements_of(part)) break;
      before = before.then(types_[at].hash.times(part.count));
      element -= elements_of(part);
    }
  }
}

std::optional<std::uint64_t> Signatures::first_difference(const Amount& a, const Amount& b) const {
  const auto agree_before = [&](std::uint64_t end) {
    return walk_to(a, end).first.value == walk_to(b, end).first.value;
  };
  std::uint64_t unlike = std::min(elements_of(a), elements_of(b));
  if (a.type == b.type || unlike == 0 || agree_before(unlike)) return std::nullopt;
  std::uint64_t alike = 0;
  while (unlike - alike > 1) {
    const std::uint64_t middle = alike + (unlike - alike) / 2;
    (agree_before(middle) ? alike : unlike) = middle;
  }
  return alike;
}

const std::string& Signatures::name_at(const Amount& amount, std::uint64_t element) const {
  ENSURE(element < elements_of(amount));
  return types_[walk_to(amount, element).second].name;
}

}  // namespace rehearse::detail::call_log::mpi
