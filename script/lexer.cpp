#include "script/lexer.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail::script {
namespace {

using Type = Token::Type;

constexpr std::array<std::string_view, 35> keywords{
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
constexpr std::array<std::string_view, 24> long_symbols{"**=", "//=", "<<=", ">>=", "...", "**", "//", "<<",
                                                        ">>",  "<=",  ">=",  "==",  "!=",  "+=", "-=", "*=",
                                                        "/=",  "%=",  "@=",  "&=",  "|=",  "^=", "->", ":="};
constexpr std::size_t bytes_per_token = 128;  // About, with its part of the tree.

bool is_one_of(char c, std::string_view characters) { return characters.find(c) != std::string_view::npos; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool continues_name(char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_keyword(std::string_view text) { return std::ranges::binary_search(keywords, text); }

class Lexer {
 public:
  Lexer(const ScriptText& script_text, Budget& budget)
      : script_text_(script_text), budget_(budget), rest_(script_text.text) {}

  std::vector<Token> run() && {
    try {
      follow_anchor();
      while (!rest_.empty()) logical_line();
      for (; indents_.size() > 1; indents_.pop_back()) add(Type::dedent, here_);
      add(Type::end, tokens_.empty() ? here_ : tokens_.back().location);
    } catch (const Fault& fault) {
      refuse(here_, fault.cause);
    }
    return std::move(tokens_);
  }

 private:
  struct Quote {
    std::string_view mark;
    Location start;
    bool is_raw;
    bool has_fields;
  };

  [[noreturn]] void refuse(Location location, const std::string& cause) const {
    throw InputError({script_text_.source, location}, cause);
  }
  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  void follow_anchor() {
    const std::size_t offset = script_text_.text.size() - rest_.size();
    while (next_anchor_ < script_text_.anchors.size() &&
           script_text_.anchors[next_anchor_].offset <= offset) {
      here_ = script_text_.anchors[next_anchor_++].location;
    }
  }

  std::string_view take(std::size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    for (const char c : taken) {
      here_.column += (static_cast<unsigned char>(c) & 0xC0U) == 0x80U ? 0 : 1;
      after_ = here_;
      if (c == '\n') here_ = {here_.line + 1, 1};
      rest_.remove_prefix(1);
      follow_anchor();
    }
    return taken;
  }

  void add(Type type, Location start, std::string_view text = {}) {
    budget_.spend_keeping(bytes_per_token);
    if (after_.line == start.line && after_.column > start.column) start.width = after_.column - start.column;
    tokens_.push_back({.type = type, .location = start, .text = std::string(text)});
  }

  void add_next(Type type, std::size_t bytes) {
    const Location start = here_;
    add(type, start, take(bytes));
  }

  void skip_blanks() {
    while (true) {
      take(rest_.find_first_not_of(" \t\f"));
      if (peek() == '#') take(rest_.find('\n'));
      if (!rest_.starts_with("\\\n") && (peek() != '\n' || brackets_.empty())) return;
      take(peek() == '\n' ? 1 : 2);
    }
  }

  void logical_line() {
    const std::string_view indentation = take(rest_.find_first_not_of(" \t"));
    skip_blanks();
    if (!rest_.empty() && peek() != '\n') {
      indent_to(indentation);
      for (; !rest_.empty() && peek() != '\n'; skip_blanks()) token();
      if (!brackets_.empty()) refuse_open_bracket();
      const Location last = tokens_.back().location;
      tokens_.push_back({.type = Type::newline, .location = {last.line, last.column + last.width}});
    }
    take(1);
  }

  // Comparing the whitespace itself, and not its width, leaves no doubt about what a tab is worth.
  void indent_to(std::string_view indentation) {
    if (!indentation.starts_with(indents_.back()) && !indents_.back().starts_with(indentation)) {
      refuse(here_, "the indentation mixes tabs and spaces; use spaces alone");
    }
    if (indentation.size() > indents_.back().size()) {
      indents_.push_back(indentation);
      add(Type::indent, here_);
    }
    for (; indentation.size() < indents_.back().size(); indents_.pop_back()) add(Type::dedent, here_);
    if (indentation != indents_.back()) refuse(here_, "the indentation lines up with no enclosing block");
  }

  [[noreturn]] void refuse_open_bracket() const {
    const Token& open = tokens_[brackets_.back()];
    refuse(open.location, fmt::format("this bracket `{}` is never closed", open.text));
  }

  void token() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(rest_, continues_name) - rest_.begin());
    const std::string_view word = rest_.substr(0, length);
    if (is_one_of(peek(length), "'\"") && length <= 2 &&
        word.find_first_not_of("rRfFbBuU") == std::string_view::npos) {
      return string(word);
    }
    if (word.empty()) return symbol();
    if (word == "for" && !brackets_.empty()) tokens_[brackets_.back()].opens_comprehension = true;
    add_next(is_keyword(word) ? Type::symbol : Type::name, length);
  }

  void number() {
    const bool is_decimal = !is_one_of(peek(1), "xX");
    std::size_t length = 1;
    while (continues_name(peek(length)) || peek(length) == '.' ||
           (is_decimal && is_one_of(peek(length), "+-") && is_one_of(peek(length - 1), "eE"))) {
      ++length;
    }
    add_next(Type::number, length);
  }

  void symbol() {
    for (const std::string_view known : long_symbols) {
      if (rest_.starts_with(known)) return add_next(Type::symbol, known.size());
    }
    if (is_one_of(peek(), "([{")) {
      brackets_.push_back(tokens_.size());
    } else if (const std::size_t kind = std::string_view(")]}").find(peek());
               kind != std::string_view::npos) {
      if (brackets_.empty()) refuse(here_, fmt::format("this bracket `{}` closes nothing", peek()));
      if (tokens_[brackets_.back()].text[0] != "([{"[kind]) refuse_open_bracket();
      brackets_.pop_back();
    } else if (!is_one_of(peek(), "+-*/%@&|^~<>=.,:;")) {
      refuse_character();
    }
    add_next(Type::symbol, 1);
  }

  [[noreturn]] void refuse_character() const {
    const std::string_view character = rest_.substr(0, std::max<std::size_t>(character_length(rest_), 1));
    if (character == "\u00A0") fail("this is a no-break space; type a plain one");
    fail("unexpected character `{}`{}", printable(character),
         character.size() > 1 ? "; outside strings and comments, a script is ASCII" : "");
  }

  void string(std::string_view prefix) {
    if (prefix.find_first_of("bB") != std::string_view::npos) throw Fault{outside_subset("a bytes literal")};
    const Location start = here_;
    take(prefix.size());
    const Quote quote{.mark = take(peek(1) == peek() && peek(2) == peek() ? 3 : 1),
                      .start = start,
                      .is_raw = prefix.find_first_of("rR") != std::string_view::npos,
                      .has_fields = prefix.find_first_of("fF") != std::string_view::npos};
    if (quote.has_fields) return template_until(quote.mark, quote);
    const std::string text = characters(quote, quote.mark);
    take(quote.mark.size());
    add(Type::string, start, text);
  }

  void template_until(std::string_view end, const Quote& quote) {
    const Budget::Level level(budget_, "the f-string");
    add(Type::template_start, quote.start);
    while (!rest_.starts_with(end)) {
      const Location start = here_;
      add(Type::string, start, characters(quote, end));
      if (peek() == '{') field(quote);
    }
    add_next(Type::template_end, end == quote.mark ? end.size() : 0);
  }

  void field(const Quote& quote) {
    symbol();
    const std::size_t depth = brackets_.size();
    const auto is_at_end = [&] {
      return brackets_.size() == depth && is_one_of(peek(), "}:!") && !rest_.starts_with("!=");
    };
    for (skip_blanks(); !is_at_end(); skip_blanks()) {
      if (rest_.empty()) refuse_open_bracket();
      token();
    }
    if (tokens_.back().type == Type::symbol && tokens_.back().text == "=") {
      refuse(tokens_.back().location, outside_subset("`=` in an f-string"));
    }
    if (peek() == '!') add_next(Type::conversion, 2);
    if (peek() == ':') {
      add_next(Type::symbol, 1);
      template_until("}", quote);
    }
    if (peek() != '}') refuse_open_bracket();
    symbol();
  }

  // Up to `end` or to a field.
  std::string characters(const Quote& quote, std::string_view end) {
    std::string text;
    while (!rest_.starts_with(end)) {
      if (rest_.empty() || rest_.starts_with(quote.mark) || (peek() == '\n' && quote.mark.size() == 1)) {
        refuse(quote.start, "this string is never closed");
      }
      if (quote.has_fields && is_one_of(peek(), "{}")) {
        if (peek() == '{' && (peek(1) != '{' || end != quote.mark)) break;
        if (peek(1) != peek()) fail("a single `}}` in an f-string must be written `}}}}`");
        text += take(2)[0];
      } else if (peek() != '\\' || is_one_of(peek(1), "{}")) {
        text += take(1);
      } else if (quote.is_raw) {
        text += take(2);
      } else {
        escape(text);
      }
    }
    return text;
  }

  void escape(std::string& text) {
    const char letter = peek(1);
    if (const std::size_t simple = std::string_view("\\'\"abfnrtv").find(letter);
        simple != std::string_view::npos) {
      text += "\\'\"\a\b\f\n\r\t\v"[simple];
      take(2);
    } else if (is_one_of(letter, "xuU")) {
      const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
      character_code(text, 2, digits, 16);
    } else if (is_one_of(letter, "01234567")) {
      character_code(text, 1, std::min<std::size_t>(rest_.substr(1, 3).find_first_not_of("01234567"), 3), 8);
    } else if (letter == 'N') {
      throw Fault{outside_subset("`\\N`")};
    } else if (letter == '\n') {
      take(2);
    } else {
      text += take(1);
    }
  }

  void character_code(std::string& text, std::size_t skipped, std::size_t count, int base) {
    const std::string_view digits = rest_.substr(skipped, count);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    if (static_cast<std::size_t>(end - digits.data()) != count || code > 0x10FFFF || code >> 11U == 0x1B) {
      fail("this escape names no character");
    }
    append_character(text, code);
    take(skipped + count);
  }

  const ScriptText& script_text_;
  Budget& budget_;
  std::string_view rest_;
  Location here_{1, 1};
  Location after_;  // Just past the last character taken, before any anchor applies.
  std::size_t next_anchor_ = 0;
  std::vector<Token> tokens_;
  std::vector<std::string_view> indents_{""};
  std::vector<std::size_t> brackets_;  // The tokens of those that are open.
};

}  // namespace

std::vector<Token> tokenize(const ScriptText& script_text, Budget& budget) {
  return Lexer(script_text, budget).run();
}

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, continues_name) &&
         !is_keyword(text);
}

}  // namespace rehearse::detail::script
