#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "script/call.h"
#include "script/sequences.h"
#include "script/syntax.h"
#include "script/variable.h"

namespace rehearse::detail::script {

class Lockstep;

// The variables of one entry into a scope.
struct Frame {
  Frame* parent;
  Values slots;
};

struct Closure {
  const Definition* definition;
  Frame* outside;
  Values defaults;
  Frame* spare_frame = nullptr;  // Used again by each call, if no inner scope can hold on to it.
  bool is_running = false;
};

// Is told of each assignment or expression statement, which may have others within the functions that it
// calls.
class StatementWatcher {
 public:
  virtual void begin() = 0;
  virtual void end(Location location) = 0;

 protected:
  ~StatementWatcher() = default;
};

// Runs a script any number of times on its heap's budget. A host gives it functions, and through them objects
// of its own. A host's function reports bad arguments with `fail`, and the interpreter adds the place.
//
// The commonest nodes are flattened, and whatever is rare or recursive is kept out of them by `noinline`.
class Interpreter {
 public:
  Interpreter(const Script& script, Heap& heap);

  // The function must outlive the interpreter.
  void define(const Native& function);
  // What to say if the script uses this name without defining it.
  void withhold(std::string_view name, std::string reason) { withheld_[name] = std::move(reason); }

  // Clears the heap first. Gives the value of a script that is one expression. Throws `InputError`.
  Value run(std::span<const Variable> variables);
  // The same for all the instances at once, of which each has its own `value` of one more variable. It may
  // also throw what script/lockstep.h says.
  Value run(std::span<const Variable> variables, Lockstep& lockstep, std::string_view name, Value value);
  // For a host's function that takes a function.
  Value call(Value function, std::span<const Value> arguments, const CallSite& site);

  // It must outlive the interpreter.
  void watch(StatementWatcher& watcher) { watcher_ = &watcher; }
  // Visits each object that the variables of the script and of its running functions reach. What only an
  // iterator or an unfinished expression holds is left out.
  void for_each_held_object(const std::function<void(Object&)>& visit) const;

  Heap& heap() { return heap_; }
  Place place_of(Location location) const { return {script_.source, location}; }

 private:
  struct Loops {
    const Comprehension* comprehension;
    Frame* frame;
    std::pmr::vector<Cursor> cursors;
  };

  // interpreter.cpp
  Value run_with(std::span<const Variable> variables, std::string_view name, Value value);
  Value value_of(const Constant& constant);
  Frame* make_frame(const Scope& scope, Frame* parent);
  [[noreturn]] void refuse(Location location, const Fault& fault) const;
  Flow execute(const Block& block, Frame& frame);
  Flow execute(const Statement& statement, Frame& frame);
  Flow execute_any(const Statement& statement, Frame& frame);
  Flow execute(const Assign& node, Frame& frame);
  Flow execute(const Update& node, Frame& frame);
  Flow execute(const If& node, Frame& frame) { return execute_from(node, 0, frame); }
  Flow execute_from(const If& node, std::size_t first_branch, Frame& frame);
  Flow execute(const For& node, Frame& frame);
  Flow execute(const With& node, Frame& frame);
  Flow execute(const Assert& node, Frame& frame);
  Flow execute(const Return& node, Frame& frame);
  static Flow execute(const Jump& node, Frame& /*frame*/) { return node.flow; }
  void assign(const Expression& target, Value value, Frame& frame);
  void assign_to_parts(const Expression& target, Value value, Frame& frame);
  void unpack(const Sequence& targets, Value value, Frame& frame);

  // evaluate.cpp
  static Value& slot_of(const Name& name, Frame& frame) {
    Frame* holder = &frame;
    for (std::uint32_t i = 0; i < name.hops; ++i) holder = holder->parent;
    return holder->slots[name.slot];
  }
  // Most expressions are names and literals, which need neither the stack's check nor a full dispatch.
  [[gnu::always_inline]] Value evaluate(const Expression& expression, Frame& frame) {
    heap_.budget.spend(1);
    if (const auto* name = std::get_if<Name>(&expression.node)) {
      const Value value = slot_of(*name, frame);
      if (!is<Unbound>(value)) return value;
    } else if (const auto* literal = std::get_if<Literal>(&expression.node)) {
      return literal->value;
    }
    return evaluate_node(expression, frame);
  }
  Value evaluate_node(const Expression& expression, Frame& frame);
  Value evaluate_any(const Expression& expression, Frame& frame);
  Value truth(const Expression& condition, Frame& frame);  // A bool, which may vary.
  bool is_met(const Expression& condition, Frame& frame) { return is_true(truth(condition, frame)); }
  static Value evaluate(const Literal& node, const CallSite& site, Frame& frame);
  Value evaluate(const Name& node, const CallSite& site, Frame& frame);
  Value evaluate(const Template& node, const CallSite& site, Frame& frame);
  static Value evaluate(const Starred& node, const CallSite& site, Frame& frame);
  Value evaluate(const Sequence& node, const CallSite& site, Frame& frame);
  Value evaluate(const Mapping& node, const CallSite& site, Frame& frame);
  Value evaluate(const Comprehension& node, const CallSite& site, Frame& frame);
  Value evaluate(const Unary& node, const CallSite& site, Frame& frame);
  Value evaluate(const Not& node, const CallSite& site, Frame& frame);
  Value evaluate(const Binary& node, const CallSite& site, Frame& frame);
  Value evaluate(const Logical& node, const CallSite& site, Frame& frame);
  Value evaluate(const Comparison& node, const CallSite& site, Frame& frame);
  Value follow_links(const Comparison& node, Value left, Value right, const CallSite& site, Frame& frame);
  Value evaluate(const Conditional& node, const CallSite& site, Frame& frame);
  Value evaluate(const Index& node, const CallSite& site, Frame& frame);
  Value evaluate(const Slice& node, const CallSite& site, Frame& frame);
  Value evaluate(const Member& node, const CallSite& site, Frame& frame);
  Value evaluate(const Invocation& node, const CallSite& site, Frame& frame);
  Value evaluate(const Lambda& node, const CallSite& site, Frame& frame);
  Bounds bounds_of(const Slice& node, Frame& frame);
  Dict* dict_to_spread(const Expression& expression, Frame& frame);
  bool advance(Loops& loops);
  [[noreturn]] void refuse_unbound(const Name& name, Frame& frame) const;

  // invoke.cpp
  Value callee_of(const Invocation& node, Frame& frame);
  void spread_arguments(const Starred& node, Frame& frame);
  void spread_keywords(const Expression& expression, Frame& frame);
  Value attribute_of(Value owner, std::string_view name);
  Value invoke(Value function, std::size_t base, std::size_t first_keyword, const CallSite& site);
  Value enter(Closure& closure, const Call& call);

  // both_ways.cpp
  void go_both_ways(Value condition, const std::function<void()>& ways);
  Value evaluate_either(Value condition, const Expression& if_true, const Expression& if_false, Frame& frame);
  Value evaluate_logical(const Logical& node, Value left, Frame& frame);
  void execute_either(const If& node, std::size_t branch, Value condition, Frame& frame);
  std::optional<Value> call_for_each_instance(const Native& function, std::size_t base, const CallSite& site);

  const Script& script_;
  Heap& heap_;
  std::vector<Value> initial_globals_;
  std::vector<std::string_view> known_names_;  // For suggestions, as is the next.
  std::span<const Variable> variables_;
  std::map<std::string_view, std::string> withheld_;
  // The arguments of the calls under way.
  std::vector<Value> arguments_;
  std::vector<Keyword> keywords_;
  Value returned_;
  std::vector<const Frame*> running_frames_;
  StatementWatcher* watcher_ = nullptr;
  Lockstep* lockstep_ = nullptr;
  bool is_on_both_ways_ = false;  // Of a branch, so nothing but variables may change.
};

}  // namespace rehearse::detail::script
