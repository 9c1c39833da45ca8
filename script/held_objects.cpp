#include <unordered_set>

#include "script/dict.h"
#include "script/interpreter.h"

namespace rehearse::detail::script {
namespace {

// Goes through values and what they hold, each once, without recursion.
class ValueWalk {
 public:
  void add(const Frame* frame) {
    for (; frame && is_new(frame); frame = frame->parent) add(frame->slots);
  }

  // Returns how many values it has looked at.
  std::size_t run(const std::function<void(Object&)>& visit) {
    std::size_t count = 0;
    for (; !open_.empty(); ++count) {
      const Value value = open_.back();
      open_.pop_back();
      if (Object* object = as<Object>(value); object && is_new(object)) visit(*object);
      open(value);
    }
    return count;
  }

 private:
  bool is_new(const void* address) { return seen_.insert(address).second; }
  void add(const Values& values) { open_.insert(open_.end(), values.begin(), values.end()); }

  void open(Value value) {
    if (const Values* items = items_of(value); items && is_new(items)) add(*items);
    if (const auto* view = as<const View>(value)) open_.emplace_back(view->dict);
    if (const auto* method = as<const Method>(value)) open_.push_back(method->self);
    if (const Dict* dict = as<Dict>(value); dict && is_new(dict)) {
      for (std::size_t position = 0; const Dict::Entry* entry = dict->next(position);)
        open_.push_back(entry->value);
    }
    if (const Closure* closure = as<Closure>(value); closure && is_new(closure)) {
      add(closure->defaults);
      add(closure->outside);
    }
  }

  std::vector<Value> open_;
  std::unordered_set<const void*> seen_;
};

}  // namespace

void Interpreter::for_each_held_object(const std::function<void(Object&)>& visit) const {
  ValueWalk walk;
  for (const Frame* frame : running_frames_) walk.add(frame);
  heap_.budget.spend_reading(walk.run(visit));
}

}  // namespace rehearse::detail::script
