#include "formats/scenario/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail::yaml {
namespace {

std::size_t offset_of(const Source& source, const YAML::Mark& mark) {
  const std::string_view line = source.line(static_cast<std::uint32_t>(mark.line + 1));
  if (mark.is_null() || line.data() == nullptr) return source.text().size();
  return static_cast<std::size_t>(line.data() - source.text().data()) +
         std::min<std::size_t>(mark.column, line.size());
}

// YAML takes a title for a whole document, or for the start of the first key, and objects on a later line.
void refuse_title(const SharedSource& source, std::size_t fault) {
  const std::uint32_t faulty_line = source->location_of(fault).line;
  for (std::uint32_t number = 1; number < faulty_line; ++number) {
    const std::string_view line = source->line(number);
    if (line.empty() || line.starts_with('#')) continue;
    if (std::isalpha(static_cast<unsigned char>(line[0])) == 0 || line.find(':') != std::string_view::npos)
      return;
    throw InputError({source, {number, 1}},
                     "this line is not `key: value`; start a title or a comment with `#`");
  }
}

// Built from the library's events, because its own tree hides repeated keys and what aliases cost.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const Document& document, std::deque<Node>& nodes, const Limits& limits)
      : document_(document), nodes_(nodes), limits_(limits) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override { has_ended_ = true; }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (has_ended_) return;  // A last `---` with nothing after it.
    Node& node = open(Node::Type::null, mark, "", anchor);
    // The library marks a missing value at whatever follows it, which may be lines later.
    if (const Node* parent = open_.size() > 1 ? open_[open_.size() - 2].node : nullptr) {
      if (!parent->entries.empty() && !parent->entries.back().value)
        node.offset = parent->entries.back().key->offset;
    }
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    open(tag == "?" ? Node::Type::plain : Node::Type::quoted, mark, tag, anchor).text = text;
    close();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Type::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Type::map, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node alias{Node::Type::null, offset_of(*document_.source(), mark)};
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) document_.refuse(alias, "this alias lies inside what it stands for");
    copied_bytes_ += found->second.bytes;
    if (copied_bytes_ > limits_.file_bytes.most) {
      document_.refuse(alias, limits_.file_bytes.refusal("what the aliases stand for"));
    }
    check_depth(alias, found->second.height);
    attach(found->second);
  }

 private:
  // Sized as if its aliases were written out.
  struct Subtree {
    const Node* node;
    std::uint64_t bytes = sizeof(Node);
    std::uint64_t height = 1;
  };
  struct Open {
    Node* node;
    YAML::anchor_t anchor;
    Subtree subtree;
    std::set<std::string_view> keys;
  };

  void check_depth(const Node& node, std::uint64_t height) const {
    constexpr std::uint64_t deepest = 400;  // What the library and the stack can take, whatever the limit.
    const std::uint64_t depth = open_.size() + height;
    if (depth > limits_.nesting.most) document_.refuse(node, limits_.nesting.refusal("the YAML"));
    if (depth > deepest) document_.refuse(node, "the YAML is nested too deeply to read");
  }

  Node& open(Node::Type type, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    Node& node = nodes_.emplace_back(Node{type, offset_of(*document_.source(), mark)});
    if (has_ended_) {
      refuse_title(document_.source(), node.offset);
      document_.refuse(node, "a second YAML document starts here; a file holds one scenario");
    }
    if (tag.size() > 1 && tag != "tag:yaml.org,2002:str") {
      document_.refuse(node, fmt::format("a scenario has no use for the YAML tag {}", ticked(tag)));
    }
    check_depth(node, 1);
    open_.push_back({&node, anchor, {&node}});
    return node;
  }

  void close() {
    Subtree subtree = open_.back().subtree;
    subtree.bytes += subtree.node->text.size();
    if (open_.back().anchor != YAML::NullAnchor) anchored_.insert_or_assign(open_.back().anchor, subtree);
    open_.pop_back();
    attach(subtree);
  }

  void attach(const Subtree& child) {
    if (open_.empty()) return;
    Open& parent = open_.back();
    parent.subtree.bytes += child.bytes;
    parent.subtree.height = std::max(parent.subtree.height, child.height + 1);
    std::vector<Node::Entry>& entries = parent.node->entries;
    if (parent.node->type == Node::Type::list) {
      parent.node->items.push_back(child.node);
    } else if (!entries.empty() && !entries.back().value) {
      entries.back().value = child.node;
    } else {
      const Node& key = *child.node;
      if (!key.is_scalar()) document_.refuse(key, "a key", "a name or a number");
      if (key.text == "<<")
        document_.refuse(key, "YAML's merge key `<<` is not supported; write the entries out");
      if (!parent.keys.insert(key.text).second) {
        document_.refuse(key, fmt::format("the key {} is given twice", ticked(key.text)));
      }
      entries.push_back({&key, nullptr});
    }
  }

  const Document& document_;
  std::deque<Node>& nodes_;
  const Limits& limits_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Subtree> anchored_;
  std::uint64_t copied_bytes_ = 0;
  bool has_ended_ = false;
};

// YAML allows none, and the library takes one of them for the end of the file.
void refuse_control_characters(const SharedSource& source) {
  const std::string& text = source->text();
  const auto found = std::ranges::find_if(text, [](char c) {
    return static_cast<unsigned char>(c) < 0x20 && c != '\n' && c != '\t' && c != '\f';
  });
  if (found == text.end()) return;
  throw InputError({source, source->location_of(static_cast<std::size_t>(found - text.begin()))},
                   fmt::format("the control character {} has no place in YAML", printable({&*found, 1})));
}

// After a colon or in an indent, one becomes part of a text, so that the fault shows only on a later line.
void refuse_no_break_space(const SharedSource& source, std::size_t before) {
  const std::string& text = source->text();
  std::size_t found = text.rfind(":\u00A0", before);
  if (found == std::string::npos) found = std::string_view(text).substr(0, before).find("\n\u00A0");
  if (found == std::string::npos) return;
  throw InputError({source, source->location_of(found + 1)}, "this is a no-break space; type a plain one");
}

std::string explanation_of(const YAML::Exception& error, std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "this line is indented with a tab; YAML takes only spaces";
  }
  if (line.starts_with("```")) return "this is a Markdown fence, not YAML; remove it";
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) return "a quote is still open at the end of the file";
  const bool is_about_layout =
      error.msg == YAML::ErrorMsg::END_OF_MAP || error.msg == YAML::ErrorMsg::MAP_VALUE;
  return fmt::format("this is not valid YAML: {}{}", error.msg,
                     is_about_layout ? "; check the indentation, and that a script starts with `|`" : "");
}

}  // namespace

Document::Document(SharedSource source, const Limits& limits) : source_(std::move(source)) {
  refuse_control_characters(source_);
  // The library overlooks a quote that is still open, unless the text ends in the middle of a line.
  std::istringstream stream(source_->text() + "\n#");
  TreeBuilder builder(*this, nodes_, limits);
  try {
    YAML::Parser parser(stream);
    // The library finds no end of empty documents after some stray marks, so ask only so often.
    constexpr int most_documents = 3;
    for (int documents = 0; parser.HandleNextDocument(builder);) {
      if (++documents > most_documents) throw InputError({source_}, "this is not one YAML document");
    }
  } catch (const YAML::Exception& error) {
    const std::size_t offset = offset_of(*source_, error.mark);
    refuse_no_break_space(source_, offset);
    refuse_title(source_, offset);
    const Location location = source_->location_of(offset);
    throw InputError({source_, location}, explanation_of(error, source_->line(location.line)));
  }
  if (nodes_.empty()) nodes_.push_back({Node::Type::null, 0});
}

Place Document::place_of(const Node& node) const {
  Location location = source_->location_of(node.offset);
  if (node.type == Node::Type::plain &&
      source_->text().compare(node.offset, node.text.size(), node.text) == 0) {
    location.width = static_cast<std::uint32_t>(character_count(node.text));
  }
  return {source_, location};
}

void Document::refuse(const Node& node, const std::string& cause) const {
  throw InputError(place_of(node), cause);
}

void Document::refuse(const Node& node, std::string_view subject, std::string_view expected) const {
  const std::string found = node.is_scalar()                ? ticked(node.text)
                            : node.type == Node::Type::list ? "a list"
                            : node.type == Node::Type::map  ? "a map"
                                                            : "empty";
  refuse(node, fmt::format("{} must be {}, not {}", subject, expected, found));
}

}  // namespace rehearse::detail::yaml
