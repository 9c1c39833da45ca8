#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace rehearse::detail::script {

// A `std::variant` of types that fit in a word, which always travels as two whole words. The standard one
// writes its index as a byte and copies it as part of a word, and the processor stalls on each such copy.
// With `std::variant`, a whole `check` or `sim` of bench/workloads/pipeline.yaml on 1,024 ranks takes 6% more
// CPU time (g++ 12, AMD EPYC).
template <class... Types>
class OneOf {
  // As in the standard one, a value becomes the nearest type to which it converts without narrowing.
  template <class T>
  struct Candidate {
    template <class From>
      requires requires(From from) { T{from}; }
    static T choose(T, From);
  };
  struct Candidates : Candidate<Types>... {
    using Candidate<Types>::choose...;
  };

 public:
  static constexpr std::size_t type_count = sizeof...(Types);

  OneOf() = default;
  template <class From, class T = decltype(Candidates::choose(std::declval<From>(), std::declval<From>()))>
  OneOf(From from) : index_(index_of<T>) {
    if constexpr (std::is_same_v<T, bool>) {
      bits_ = from;
    } else if constexpr (!std::is_empty_v<T>) {
      bits_ = std::bit_cast<std::uint64_t>(T{from});
    }
  }

  std::size_t index() const { return index_; }
  template <class T>
  bool holds() const {
    return index_ == index_of<T>;
  }
  // It must hold a `T`.
  template <class T>
  T get() const {
    if constexpr (std::is_same_v<T, bool>) {
      return bits_ != 0;
    } else {
      return std::bit_cast<T>(bits_);
    }
  }
  template <class T>
  std::optional<T> get_if() const {
    return holds<T>() ? std::optional(get<T>()) : std::nullopt;
  }
  std::uint64_t bits() const { return bits_; }
  // Another value of the same type.
  OneOf with_bits(std::uint64_t other_bits) const {
    OneOf other = *this;
    other.bits_ = other_bits;
    return other;
  }
  // By their bits.
  bool operator==(const OneOf&) const = default;

 private:
  template <class T>
  static constexpr std::size_t index_of = [] {
    static_assert((std::is_same_v<T, Types> || ...));
    constexpr std::array matches{std::is_same_v<T, Types>...};
    return std::ranges::find(matches, true) - matches.begin();
  }();

  std::uint64_t bits_ = 0;
  std::uint64_t index_ = 0;
};

}  // namespace rehearse::detail::script
