#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "formats/scenario/yaml.h"
#include "script/numbers.h"

namespace rehearse::detail::yaml {
namespace {

constexpr auto npos = std::string_view::npos;

// Throws `script::Fault`.
script::Constant plain_constant(const std::string& text) {
  std::string word = text;
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (word == "true" || word == "false") return {word == "true"};
  if (word == "yes" || word == "no" || word == "on" || word == "off") {
    script::fail("{} could be a bool or a str; write `true` or `false`, or put it in quotes", ticked(text));
  }
  if (text == "None") return {};
  const auto number = script::parse_number(text);
  if (!number) return {text};
  if (script::is<double>(*number)) return {number->get<double>()};
  return {number->get<std::int64_t>()};
}

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f'; }

// Walks the file beside a scalar's text. YAML adds and drops only whitespace, so the other characters pair
// up.
class Aligner {
 public:
  Aligner(const Source& source, std::size_t offset)
      : rest_(std::string_view(source.text()).substr(offset)), here_(source.location_of(offset)) {
    skip_blanks();
    while (rest_.starts_with('&') || rest_.starts_with('!') || rest_.starts_with('#')) {
      advance(rest_.find_first_of(rest_[0] == '#' ? "\n" : " \t\n"));  // An anchor, a tag or a comment.
      skip_blanks();
    }
    if (rest_.find_first_of("|>'\"") == 0) style_ = rest_[0];
    if (style_ != 0) advance(style_ == '|' || style_ == '>' ? rest_.find('\n') : 1);
  }

  // The mark that opens the scalar, or 0 for a plain one.
  char style() const { return style_; }

  // Of the next character that is not whitespace.
  Location next() {
    skip_blanks();
    const Location location = here_;
    advance(spelling_length());
    return location;
  }

 private:
  bool at_escape() const { return style_ == '"' && rest_.size() > 1 && rest_[0] == '\\'; }

  std::size_t spelling_length() const {
    if (at_escape()) return rest_[1] == 'x' ? 4 : rest_[1] == 'u' ? 6 : rest_[1] == 'U' ? 10 : 2;
    return style_ == '\'' && rest_.starts_with("''") ? 2 : character_length(rest_);
  }

  void skip_blanks() {
    while (!rest_.empty() &&
           (is_blank(rest_[0]) || (at_escape() && std::string_view("ntrf \t\n").find(rest_[1]) != npos))) {
      advance(spelling_length());
    }
  }

  void advance(std::size_t bytes) {
    const std::string_view passed = rest_.substr(0, bytes);
    here_.column += static_cast<std::uint32_t>(character_count(passed));
    if (passed.ends_with('\n')) here_ = {here_.line + 1, 1};
    rest_.remove_prefix(passed.size());
  }

  std::string_view rest_;
  Location here_;
  char style_ = 0;
};

}  // namespace

script::Constant Document::constant_of(const Node& node) const {
  if (node.type == Node::Type::null) return {};
  if (node.type == Node::Type::quoted) return {node.text};
  if (node.type == Node::Type::list) {
    std::vector<script::Constant> items;
    items.reserve(node.items.size());
    for (const Node* item : node.items) items.push_back(constant_of(*item));
    return {std::move(items)};
  }
  if (node.type == Node::Type::map) {
    std::vector<script::Constant::Entry> entries;
    entries.reserve(node.entries.size());
    for (const auto& [key, value] : node.entries) entries.push_back({constant_of(*key), constant_of(*value)});
    return {std::move(entries)};
  }
  try {
    return plain_constant(node.text);
  } catch (const script::Fault& fault) {
    refuse(node, fault.cause);
  }
}

script::ScriptText Document::excerpt_of(const Node& node) const {
  script::ScriptText excerpt{source_, node.text, {{0, source_->location_of(node.offset)}}};
  Aligner aligner(*source_, node.offset);
  Location expected;
  bool may_be_comment = false;
  for (std::size_t at = 0; at < node.text.size();) {
    const std::size_t bytes = character_length(std::string_view(node.text).substr(at));
    if (bytes == 0) refuse(node, "an escape in this text names no character");
    if (node.text[at] == '\n') expected = {};
    may_be_comment = node.text[at] == '#' || (may_be_comment && node.text[at] != '\n');
    if (!is_blank(node.text[at])) {
      const Location location = aligner.next();
      // Joined lines mean something else. Only in quotes is it likely that a tool wrapped them on purpose,
      // and even there a comment may have swallowed the next line.
      const bool is_joined = expected.line != 0 && location.line != expected.line &&
                             (aligner.style() != '"' || !source_->line(expected.line).ends_with('\\'));
      if (is_joined && (may_be_comment || aligner.style() == '>' || aligner.style() == 0)) {
        refuse(node, "YAML joins these lines into one; start a script with `|` to keep them apart");
      }
      if (location != expected) excerpt.anchors.push_back({at, location});
      expected = location;
    }
    ++expected.column;
    at += bytes;
  }
  return excerpt;
}

}  // namespace rehearse::detail::yaml
