#pragma once

#include <string>
#include <vector>

#include "script/budget.h"
#include "script/parse.h"

namespace rehearse::detail::script {

struct Token {
  // An f-string is `template_start`, then strings and fields, then `template_end`. A field is `{`, an
  // expression, perhaps a `conversion`, perhaps `:` and a template as its format, and `}`.
  enum class Type : std::uint8_t {
    name,
    symbol,  // Keywords too.
    number,
    string,
    template_start,
    template_end,
    conversion,
    newline,
    indent,
    dedent,
    end
  };
  Type type;
  bool opens_comprehension = false;  // It is a bracket with a `for` directly inside.
  Location location;
  std::string text;
};

// Ends with a token of type `end`. Throws `InputError`.
std::vector<Token> tokenize(const ScriptText& script_text, Budget& budget);

}  // namespace rehearse::detail::script
