#pragma once

#include "record/log/records/calls.h"

// What a runtime says of itself through `rehearse/marks.h`.
namespace rehearse::detail::call_log {

struct Mark {
  // That header has these by number. The first six are those of `Role`.
  enum class Form : std::uint8_t {
    launch,
    source_tick,
    feed,
    fetch,
    sink_tick,
    finish,
    variable,
    holds,
    fire,
    fired,
    push,
    pop,
    take,
    read,
    write,
  };

  // Of a feed, a fetch or a variable. Without axes it is the whole tensor.
  struct Part {
    std::vector<std::int64_t> begin;
    std::vector<std::int64_t> shape;
    std::uint64_t bytes = 0;
    std::optional<std::string_view> data;  // Only in a run that has a reference.

    static void fields(auto& io, auto& self) { io(self.begin, self.shape, self.bytes, self.data); }
  };
  static constexpr std::uint64_t most_data_bytes = std::uint64_t{8} << 20U;

  FrameId stack = none<FrameId>;
  Form form = Form::launch;
  TextId name = none<TextId>;  // Of the tensor, the actor or the queue.
  std::uint64_t number = 0;    // The step or the item. For `holds` it is 0 or 1.
  Accesses accesses;
  Part part;
  std::optional<std::uint64_t> host_function;  // That makes it, in place of a thread. See `UnknownKernel`.

  bool has_part() const { return form == Form::feed || form == Form::fetch || form == Form::variable; }
  // A host function is one task of its stream, so it can neither wait nor have accesses of its own.
  bool suits_a_host_function() const {
    return form <= Form::holds || form == Form::push || form == Form::take;
  }

  static void fields(auto& io, auto& self) {
    io(self.stack, self.form, self.name, self.number, self.accesses, self.part, self.host_function);
  }
};

}  // namespace rehearse::detail::call_log
