#pragma once

#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "base/source.h"

// A GraphNet sample's files as text, in the pieces that are copied into a smaller sample. The views point
// into the source.
namespace rehearse::detail::mining {

// A variable, as a statement of `forward` left it or as the caller passed it.
struct Variable {
  static constexpr std::size_t parameter = std::numeric_limits<std::size_t>::max();

  std::size_t statement;
  std::string name;

  auto operator<=>(const Variable&) const = default;
};

struct StatementText {
  enum class Form : std::uint8_t {
    assignment,  // Or a call that stands alone.
    alias,       // `a = b`
    item,        // `a = b[0]`
    write,       // `a += b` or `a[b] = c`, which change the first variable that they read.
    release,     // `a = b = None`
    result,      // `return a`
  };

  Location location;
  std::string_view text;
  Form form = Form::assignment;
  std::vector<Variable> reads;
  std::vector<std::string> assigns;

  bool mentions(std::string_view words) const { return text.find(words) != std::string_view::npos; }
};

struct ForwardText {
  std::string_view imports;
  std::vector<std::string> parameters;
  std::vector<StatementText> statements;  // Up to the `return`.
};

// The source must have been read as a sample before.
ForwardText forward_text(const SharedSource& source, const Limits& limits);

// The class that describes an argument.
struct MetaText {
  std::string_view text;
  std::string dtype;
  std::string device;
  std::vector<std::int64_t> shape;
};

// By the argument's name.
std::map<std::string, MetaText> meta_texts(const SharedSource& source, const Limits& limits);

}  // namespace rehearse::detail::mining
