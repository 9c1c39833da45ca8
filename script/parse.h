#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/limits.h"
#include "base/source.h"

namespace rehearse::detail::script {

struct Script;

// A script's text, and where it lies in its file, which may have indented or escaped it.
struct ScriptText {
  // From this byte of `text` on, lines and columns count on from `location`.
  struct Anchor {
    std::size_t offset;
    Location location;
  };
  SharedSource source;
  std::string text;
  std::vector<Anchor> anchors;  // Ascending. Without any, the text starts where the file does.
};

// Both throw `InputError` for bad syntax, and for Python that is outside the subset.
std::shared_ptr<const Script> parse_script(const ScriptText& script_text, const Limits& limits);
// A script that returns the value of one expression.
std::shared_ptr<const Script> parse_expression(const ScriptText& script_text, const Limits& limits);

// A file of Python that is only read, never run. It may also have imports, which are skipped; classes, which
// become definitions without parameters; and subscripts such as `x[:, ...]`, whose slices have no sequence.
std::shared_ptr<const Script> parse_module(const SharedSource& source, const Limits& limits);

// Whether a script can use the text as a variable.
bool is_name(std::string_view text);

}  // namespace rehearse::detail::script
