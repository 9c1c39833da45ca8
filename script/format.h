#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "script/value.h"

namespace rehearse::detail::script {

// Python's `repr` and `str`. Both refuse what Python would print by its address, such as a function.
Text repr_of(Heap& heap, Value value);
Text str_of(Heap& heap, Value value);
// For messages: like `repr`, but it shows anything.
std::string shown(Heap& heap, Value value);

// Python's `format`, with a specification such as `02d`.
Text formatted(Heap& heap, Value value, std::string_view specification);
// `pattern % arguments`
Value percent_format(Heap& heap, std::string_view pattern, Value arguments);

// `!r` or `!s` in an f-string. The value may vary.
Value converted(Heap& heap, Value value, bool is_repr);

// Puts a str together. In lockstep its fields may vary, and then so does the result.
class TextMaker {
 public:
  explicit TextMaker(Heap& heap) : heap_(heap), text_(&heap) {}

  void add(std::string_view text) { text_ += text; }
  // As `formatted` has it.
  void add_field(Value value, std::string_view specification = {});
  Value finish() &&;

 private:
  Heap& heap_;
  std::vector<Value> pieces_;  // Up to the last field that varies.
  Text text_;
};

}  // namespace rehearse::detail::script
