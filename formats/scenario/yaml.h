#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/limits.h"
#include "base/source.h"
#include "script/parse.h"
#include "script/variable.h"

namespace rehearse::detail::yaml {

struct Node {
  enum class Type : std::uint8_t { null, plain, quoted, list, map };  // A block of text counts as quoted.
  struct Entry {
    const Node* key;
    const Node* value;
  };

  Type type;
  std::size_t offset;  // In the file's text.
  std::string text;
  std::vector<const Node*> items;
  std::vector<Entry> entries;  // In the file's order. The keys are scalars, and differ.

  bool is_scalar() const { return type == Type::plain || type == Type::quoted; }
};

// A file of one YAML document. However its aliases nest, a walk over all of it is within the limits.
class Document {
 public:
  Document(SharedSource source, const Limits& limits);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const SharedSource& source() const { return source_; }
  const Node& root() const { return nodes_.front(); }
  Place place_of(const Node& node) const;
  [[noreturn]] void refuse(const Node& node, const std::string& cause) const;
  // "`subject` must be `expected`, not a list"
  [[noreturn]] void refuse(const Node& node, std::string_view subject, std::string_view expected) const;

  // With YAML's types. What YAML's versions read differently, such as `no` and `010`, is refused.
  script::Constant constant_of(const Node& node) const;
  // A scalar as a script, with the true place of each character.
  script::ScriptText excerpt_of(const Node& node) const;

 private:
  SharedSource source_;
  std::deque<Node> nodes_;
};

}  // namespace rehearse::detail::yaml
