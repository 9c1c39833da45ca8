#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace rehearse::detail {

// An id is an `enum class` over an unsigned integer, so that one kind cannot index another's table.
template <class Id>
concept IsId = std::is_enum_v<Id>;

template <IsId Id>
constexpr Id none = Id{std::numeric_limits<std::underlying_type_t<Id>>::max()};

template <IsId Id>
constexpr std::underlying_type_t<Id> index(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

template <IsId Id>
constexpr Id id_at(std::size_t position) {
  return static_cast<Id>(position);
}

enum class Rank : std::uint32_t {};

// The ids from `first` up to, but without, `last`, for a range-based `for`.
template <IsId Id>
struct IdRange {
  struct Iterator {
    std::size_t position;
    Id operator*() const { return id_at<Id>(position); }
    void operator++() { ++position; }
    bool operator==(const Iterator&) const = default;
  };
  std::size_t first = 0;
  std::size_t last = 0;

  Iterator begin() const { return {first}; }
  Iterator end() const { return {last}; }
  std::size_t size() const { return last - first; }
};

// A vector that is indexed by one kind of id.
template <IsId Id, class T>
struct Table {
  std::vector<T> items;

  Table() = default;
  explicit Table(std::size_t size, const T& value = T{}) : items(size, value) {}

  Id add(T item) {
    items.push_back(std::move(item));
    return id_at<Id>(items.size() - 1);
  }
  decltype(auto) operator[](Id id) { return items[index(id)]; }
  decltype(auto) operator[](Id id) const { return items[index(id)]; }
  bool has(Id id) const { return index(id) < items.size(); }
  std::size_t size() const { return items.size(); }
  bool empty() const { return items.empty(); }
  IdRange<Id> ids() const { return {0, items.size()}; }
  auto begin() { return items.begin(); }
  auto end() { return items.end(); }
  auto begin() const { return items.begin(); }
  auto end() const { return items.end(); }
  bool operator==(const Table&) const = default;
};

// A list of values for each id, in two flat arrays.
template <IsId Id, class T>
class Lists {
 public:
  Lists() = default;

  // `produce(add)` calls `add(id, value)` for every entry. It runs twice: to count, then to fill.
  template <class Produce>
  Lists(std::size_t size, const Produce& produce) {
    produce([&](Id id, const T&) {
      if (starts_.empty()) starts_.resize(size + 2);
      ++starts_[index(id) + 2];
    });
    if (starts_.empty()) return;
    for (std::size_t i = 2; i < starts_.size(); ++i) starts_[i] += starts_[i - 1];
    values_.resize(starts_.back());
    produce([&](Id id, const T& value) { values_[starts_[index(id) + 1]++] = value; });
  }

  std::span<const T> operator[](Id id) const {
    if (starts_.empty()) return {};
    return {values_.data() + starts_[index(id)], values_.data() + starts_[index(id) + 1]};
  }

 private:
  std::vector<std::uint32_t> starts_;  // Empty if all the lists are.
  std::vector<T> values_;
};

}  // namespace rehearse::detail
