#include "formats/scenario/tasks/literals.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "base/text.h"

namespace rehearse::detail::tasks {

std::string literal(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '"' || c == '\\' ? "\\" : "") += c;
  return '"' + printable(escaped) + '"';
}

std::string literal(std::int64_t integer) {
  // A script reads the digits before the sign, and these would overflow.
  if (integer == std::numeric_limits<std::int64_t>::min()) return std::to_string(integer + 1) + " - 1";
  return std::to_string(integer);
}

std::string literal(double real) {
  const std::string text = fmt::format("{}", real);
  if (!std::isfinite(real)) return fmt::format("float(\"{}\")", std::isnan(real) ? "nan" : text);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string literal(Rank rank) { return std::to_string(index(rank)); }

std::string literal(const Layout& layout) {
  const auto entry = [](AxisLayout axis) { return literal(text_of(axis)); };
  return layout.size() == 1 ? entry(layout[0]) : list_of(layout, entry);
}

CallText& CallText::add(std::string_view argument) {
  text_.append(text_.back() == '(' ? "" : ", ").append(argument);
  return *this;
}

CallText& CallText::add(std::string_view keyword, std::string_view value) {
  add(keyword).text_.append("=").append(value);
  return *this;
}

CallText& CallText::add_count(std::string_view keyword, std::int64_t count, std::int64_t usual) {
  return count == usual ? *this : add(keyword, literal(count));
}

CallText& CallText::add_flag(std::string_view keyword, bool is_set) {
  return is_set ? add(keyword, "True") : *this;
}

CallText& CallText::add_type(const TensorType& type) {
  add(literal(type.shape));
  return type.dtype == DType::f32 ? *this : add(literal(name_of(type.dtype)));
}

CallText& CallText::add_attributes(const Operator& op) {
  std::string entries;
  for (const auto& [name, attribute] : op.attributes) {
    entries += fmt::format("{}{}: {}", entries.empty() ? "" : ", ", literal(name),
                           std::visit([](const auto& value) { return literal(value); }, attribute));
  }
  return entries.empty() ? *this : add("attributes", "{" + entries + "}");
}

Block::Block(std::string& text, std::string_view key) : text_(text), margin_(key.find_first_not_of(' ') + 2) {
  text_.append(key) += ": |\n";
}

}  // namespace rehearse::detail::tasks
