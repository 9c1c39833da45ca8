#pragma once

#include "script/value.h"

namespace rehearse::detail::script {

// Lazy and used up as it is read, like Python's `zip` or a generator expression.
class Iterator {
 public:
  bool next(Budget& budget, Value& item);

 protected:
  ~Iterator() = default;

 private:
  virtual bool produce(Value& item) = 0;

  bool is_running_ = false;
  bool has_ended_ = false;
};

// `produce(item)` sets the next item and says whether there was one.
template <class Produce>
Value make_iterator(Heap& heap, Produce produce) {
  class Producer final : public Iterator {
   public:
    explicit Producer(Produce&& function) : function_(std::move(function)) {}

   private:
    bool produce(Value& item) override { return function_(item); }
    Produce function_;
  };
  return static_cast<Iterator*>(heap.make<Producer>(std::move(produce)));
}

// A position in anything that a `for` can run over.
class Cursor {
 public:
  explicit Cursor(Value iterable);
  bool next(Heap& heap, Value& item);

 private:
  bool next_entry(Heap& heap, Value& item);

  Value iterable_;
  std::size_t position_ = 0;
  std::size_t dict_version_ = 0;
};

std::optional<std::int64_t> length_of(Value value);
// Refuses at once to run through all of a range that is longer than the budget.
void require_steps_for(const Budget& budget, Value iterable);

template <class Visit>
void for_each(Heap& heap, Value iterable, const Visit& visit) {
  require_steps_for(heap.budget, iterable);
  Cursor cursor(iterable);
  for (Value item; cursor.next(heap, item);) visit(item);
}

Values collect(Heap& heap, Value iterable);
// Appends one by one, as Python does, so that a lazy `iterable` sees the list grow.
void extend(Heap& heap, Values& items, Value iterable);
const Range* make_range(Heap& heap, std::int64_t start, std::int64_t stop, std::int64_t step);
bool contains(Heap& heap, Value container, Value item);
// Where `part` next occurs in `text`, in bytes. The budget pays for every place that is tried.
std::size_t find_text(Budget& budget, std::string_view text, std::string_view part, std::size_t from = 0);

// Counts a negative index from the end.
std::size_t position_in(Value sequence, Value index);
Value item_at(Heap& heap, Value container, Value index);
void set_item(Value container, Value index, Value item);

Value slice_of(Heap& heap, Value sequence, const Bounds& bounds, const CallSite& site);
void set_slice(Heap& heap, Value sequence, const Bounds& bounds, Value items);

}  // namespace rehearse::detail::script
