#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor_type.h"
#include "record/gpu/work_queue.h"

namespace rehearse::detail::gpu {

// A number for each byte of memory, which is 0 until it is set.
class ByteMarks {
 public:
  struct Run {
    std::uintptr_t first = 0;
    std::uintptr_t end = 0;
    std::uint64_t mark = 0;
  };

  void set(const Span& span, std::uint64_t mark);
  bool has_any(const Span& span) const;
  // Cut to the span, and in the order of their addresses.
  std::vector<Run> runs_in(const Span& span) const;
  void copy(std::uintptr_t to, const Span& from);

 private:
  using Runs = std::map<std::uintptr_t, Run>;  // By their ends.

  Runs runs_;
};

// Sums up what some values were computed from. Ranks that get the same one hold copies of one value.
class Fingerprint {
 public:
  // The lowest bit says that other ranks have been sent the value, or one that it stems from.
  static constexpr std::uint64_t told = 1;

  void add_bytes(const Span& span);
  void add(std::uint64_t other);
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

// What is known of a device's bytes besides their values. Marks change when work runs, not when it is queued.
struct Marks {
  // Where the memory was made that nothing wrote, and that these bytes are or depend on.
  ByteMarks unwritten;
  // A `Fingerprint` of what a flag or a count was computed from. Two ranks' flags may be equal by luck,
  // whereas other numbers differ by themselves if they stem from different data.
  ByteMarks history;

  void clear(const Span& span);
  void copy(std::uintptr_t to, const Span& from);
  void add_history(std::span<const Span> spans, Fingerprint& fingerprint) const;

  // The marks of data that goes to another rank.
  std::string pack(const Span& span) const;
  // Marks `span` as unwritten where the sender's was, and returns the fingerprint of what was sent.
  std::uint64_t unpack(std::string_view packed, const Span& span);
};

// Whether the elements are integers or, if there are only a few, whole numbers.
bool holds_flags_or_counts(const Span& span, DType dtype);

}  // namespace rehearse::detail::gpu
