#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/hash_index.h"
#include "script/value.h"

// One run of a script can stand for many instances of it, such as ranks. A number, a str or a range that
// differs among them is then a `Varying`. Whatever needs one plain value throws a `Split`, and the host runs
// each part again from the start. Any split is right, so only speed depends on what can be done in lockstep.
namespace rehearse::detail::script {

// Of the instances. Parts are numbered in the order of their first instances.
struct Partition {
  std::vector<std::uint32_t> part_of;
  std::vector<std::uint32_t> firsts;

  std::size_t size() const { return firsts.size(); }
};

// These parts, of which there are at least two, must go on apart.
struct Split {
  Partition parts;
  Location location = {};  // Of the innermost statement, if it came from one.
};

// The run has done as much work on varying values as it may.
struct TooMuchVariety {};

class Lockstep;

// All of its values have one type, and all instances in one part have one value.
struct Varying {
  Lockstep* lockstep;
  const Partition* partition;
  Value first;
  std::vector<std::uint64_t> bits;  // Of each part's value, unless it has pieces.
  std::vector<Value> pieces;        // Of a str that is put together only if it is read.

  Value at(std::size_t instance) const {
    return pieces.empty() ? first.with_bits(bits[partition->part_of[instance]]) : text_at(instance);
  }

 private:
  Value text_at(std::size_t instance) const;
};

inline bool varies(Value value) { return is<const Varying*>(value); }
inline Value value_at(Value value, std::size_t instance) {
  return varies(value) ? as<const Varying>(value)->at(instance) : value;
}
// Whether it varies, or is of a type that could.
bool is_scalar(Value value);
// Throws a `Split` if the value varies.
void require_plain(Value value);

// Holds the varying values of one run.
class Lockstep {
 public:
  using Operation = std::function<Value(std::span<const Value>)>;

  // It takes from `work_left` one for each value or instance that it looks at.
  Lockstep(Heap& heap, std::size_t instances, std::uint64_t& work_left, std::uint64_t most_bytes);
  Lockstep(const Lockstep&) = delete;
  Lockstep& operator=(const Lockstep&) = delete;

  std::size_t size() const { return each_.size(); }
  Heap& heap() const { return heap_; }
  void spend(std::uint64_t work, std::uint64_t bytes = 0);

  // An int for each instance. They must all differ.
  Value integers(std::vector<std::uint64_t> bits);
  // What `operation` gives for each instance's own operands. It must change nothing. Its result is
  // remembered under `name`, unless an operand could change. Tuples of one length give a tuple of what
  // varies.
  Value map(std::string_view name, std::span<const Value> operands, const Operation& operation);
  // The operands' `str`s, one after another.
  Value text(std::vector<Value> pieces);
  // The coarsest partition within whose parts none of the values differs.
  const Partition& partition_of(std::span<const Value> values);

  // Returns only if all instances have the same key.
  void split_by(const std::function<std::uint64_t(std::size_t instance)>& key_of);
  // For one that is about to fail, so that it fails alone and in its own words.
  [[noreturn]] void split_off(std::size_t instance);

 private:
  enum class MemoId : std::uint32_t {};
  struct Memo {
    std::size_t key_begin;  // In `keys_`.
    std::size_t key_size;
    Value result = {};  // Unbound until it is known.
  };

  MemoId memo_for(std::string_view name, std::span<const Value> operands);
  const Partition& joint(const Partition& first, const Partition& second);
  const Partition& keep(Partition partition);
  Value compute(std::span<const Value> operands, const Operation& operation);
  Value gather(const Partition& partition, std::span<const Value> values);
  Value varying(const Partition& partition, Value first, std::vector<std::uint64_t> bits);

  Heap& heap_;
  std::uint64_t& work_left_;
  std::uint64_t bytes_left_;
  Partition each_;
  Partition all_;
  std::deque<Partition> partitions_;
  std::deque<Varying> values_;
  std::map<std::pair<const Partition*, const Partition*>, const Partition*> joints_;
  std::string keys_;
  Table<MemoId, Memo> memos_;
  HashIndex<MemoId> memo_ids_;
};

// `Lockstep::map`, where some operand varies.
Value for_each_instance(std::string_view name, std::initializer_list<Value> operands,
                        const Lockstep::Operation& operation);
// A bool, which may vary.
Value truth_of(Value value);
// `condition` is a bool that varies.
Value either(Value condition, Value if_true, Value if_false);

}  // namespace rehearse::detail::script
