#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/layout.h"
#include "graph/operator.h"

// Values and calls, written so that a script reads exactly them back.
namespace rehearse::detail::tasks {

// Also a string of YAML's.
std::string literal(std::string_view text);
std::string literal(std::int64_t integer);
std::string literal(double real);
std::string literal(Rank rank);
std::string literal(const Layout& layout);

// "[a, b]", of `write(item)` for each.
template <class Items, class Write>
std::string list_of(const Items& items, const Write& write) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ", ").append(write(item));
  return "[" + text + "]";
}

template <class T>
std::string literal(const std::vector<T>& items) {
  return list_of(items, [](const T& item) { return literal(item); });
}

class CallText {
 public:
  explicit CallText(std::string_view function) : text_(std::string(function) + "(") {}

  CallText& add(std::string_view argument);
  CallText& add(std::string_view keyword, std::string_view value);
  // Leaves the keyword out if it has its default.
  CallText& add_count(std::string_view keyword, std::int64_t count, std::int64_t usual);
  CallText& add_flag(std::string_view keyword, bool is_set);
  CallText& add_type(const TensorType& type);
  CallText& add_attributes(const Operator& op);
  std::string text() const { return text_ + ")"; }

 private:
  std::string text_;
};

// A script as a block of YAML, at the end of a text.
class Block {
 public:
  // `key` comes with its own indentation.
  Block(std::string& text, std::string_view key);

  void add(std::string_view line) { text_.append(line.empty() ? 0 : margin_, ' ').append(line) += '\n'; }
  void add(const CallText& call) { add(call.text()); }
  void assign(const std::string& variable, const CallText& call) { add(variable + " = " + call.text()); }

 private:
  std::string& text_;
  std::size_t margin_;
};

}  // namespace rehearse::detail::tasks
