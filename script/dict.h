#pragma once

#include <unordered_map>

#include "script/value.h"

namespace rehearse::detail::script {

// Keeps its keys in the order of insertion.
class Dict {
 public:
  struct Entry {
    Value key;  // Unbound once it is removed.
    Value value;
  };

  explicit Dict(Heap& heap);

  std::size_t size() const { return positions_.size(); }
  // Changes whenever the keys do.
  std::size_t version() const { return 2 * entries_.size() - size(); }
  // The first entry from `position` on, which it then moves past; null at the end.
  const Entry* next(std::size_t& position) const;

  std::optional<Value> find(Value key) const;
  Value at(Value key) const;
  void set(Value key, Value value);
  void remove(Value key);
  // From another dict, or from pairs.
  void update(Value source);

 private:
  // As both the hash and the equality of keys.
  struct Keys {
    Budget* budget;
    std::size_t operator()(Value key) const { return hash_of(*budget, key); }
    bool operator()(Value left, Value right) const { return are_one_key(*budget, left, right); }
  };

  Heap& heap_;
  std::pmr::vector<Entry> entries_;
  std::pmr::unordered_map<Value, std::size_t, Keys, Keys> positions_;
};

// What `keys()`, `values()` and `items()` return. It follows the dict's later changes.
struct View {
  enum class Part : std::uint8_t { keys, values, items };
  Dict* dict;
  Part part;
};

}  // namespace rehearse::detail::script
