#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "script/builtins.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/lockstep.h"
#include "script/numbers.h"
#include "script/sequences.h"

namespace rehearse::detail::script {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view whitespace = " \t\n\r\f\v\x1c\x1d\x1e\x1f";

// Where the answer would need Unicode's tables.
std::string_view ascii_text(const Call& call, std::size_t parameter) {
  const std::string_view text = call.text(parameter);
  if (character_count(text) != text.size()) fail("`{}` works only on ASCII text", call.function_name());
  return text;
}

std::string_view trimmed(std::string_view text, std::string_view characters, bool left, bool right) {
  if (left) text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return right ? text.substr(0, text.find_last_not_of(characters) + 1) : text;
}

template <bool left, bool right>
Value strip(const Call& call) {
  if (!call.has(1)) return call.heap.string(trimmed(ascii_text(call, 0), whitespace, left, right));
  call.heap.budget.spend_reading(call.text(0).size() * call.text(1).size());
  return call.heap.string(trimmed(call.text(0), ascii_text(call, 1), left, right));
}

template <bool upper>
Value recase(const Call& call) {
  Text text(ascii_text(call, 0), &call.heap);
  for (char& c : text) c = static_cast<char>(upper ? std::toupper(c) : std::tolower(c));
  return call.heap.string(text);
}

template <bool letters>
Value consists_of(const Call& call) {
  const std::string_view text = ascii_text(call, 0);
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return (letters ? std::isalpha(c) : std::isdigit(c)) != 0; });
}

template <bool at_start>
Value has_affix(const Call& call) {
  const std::string_view text = call.text(0);
  const Values affixes =
      is<const Tuple*>(call[1]) ? collect(call.heap, call[1]) : Values({call[1]}, &call.heap);
  return std::ranges::any_of(affixes, [&](Value affix) {
    const auto* string = as<const String>(affix);
    if (!string) call.refuse(1, "a str or a tuple of them");
    call.heap.budget.spend_reading(string->text.size());
    return at_start ? text.starts_with(string->text) : text.ends_with(string->text);
  });
}

template <bool at_start>
Value without_affix(const Call& call) {
  std::string_view text = call.text(0);
  if (at_start && text.starts_with(call.text(1))) text.remove_prefix(call.text(1).size());
  if (!at_start && text.ends_with(call.text(1))) text.remove_suffix(call.text(1).size());
  return call.heap.string(text);
}

std::int64_t most_cuts(const Call& call, std::size_t parameter) {
  return call.is_given(parameter) ? call.integer(parameter) : -1;
}

// The text between the occurrences of the first argument. A negative number of cuts is no bound.
Values pieces(const Call& call, std::int64_t cuts) {
  const std::string_view text = call.text(0);
  const std::string_view separator = call.text(1);
  if (separator.empty()) call.refuse(1, "at least one character");
  Values result(&call.heap);
  std::size_t start = 0;
  while (std::ssize(result) != cuts) {
    const std::size_t end = find_text(call.heap.budget, text, separator, start);
    if (end == npos) break;
    result.emplace_back(call.heap.string(text.substr(start, end - start)));
    start = end + separator.size();
  }
  result.emplace_back(call.heap.string(text.substr(start)));
  return result;
}

Value split(const Call& call) {
  const std::int64_t cuts = most_cuts(call, 2);
  if (call.has(1)) return call.heap.list(pieces(call, cuts));
  Values words(&call.heap);
  std::string_view rest = ascii_text(call, 0);
  while (!(rest = trimmed(rest, whitespace, true, false)).empty()) {
    const std::string_view word =
        rest.substr(0, std::ssize(words) == cuts ? npos : rest.find_first_of(whitespace));
    words.emplace_back(call.heap.string(word));
    rest.remove_prefix(word.size());
  }
  return call.heap.list(std::move(words));
}

Value joined(Heap& heap, std::string_view separator, const Values& items) {
  TextMaker text(heap);
  for (const Value& item : items) {
    if (!is<const String*>(value_at(item, 0))) fail("`join` takes strs, not {}", a_type(item));
    text.add(&item == items.data() ? "" : separator);
    varies(item) ? text.add_field(item) : text.add(as<const String>(item)->text);
  }
  return std::move(text).finish();
}

Value find(const Call& call) {
  const std::size_t found = find_text(call.heap.budget, call.text(0), call.text(1));
  return found == npos ? -1 : static_cast<std::int64_t>(character_count(call.text(0).substr(0, found)));
}

Value find_or_fail(const Call& call) {
  const Value position = find(call);
  if (as_integer(position) == -1) fail("{} is not in the str", ticked(call.text(1)));
  return position;
}

Value zero_fill(const Call& call) {
  std::string_view text = call.text(0);
  Text result(text.substr(0, text.find_first_of("+-") == 0 ? 1 : 0), &call.heap);
  const std::int64_t width = std::max<std::int64_t>(call.integer(1), std::ssize(result));
  const std::string specification = fmt::format("0>{}", width - std::ssize(result));
  text.remove_prefix(result.size());
  return call.heap.string(result.append(formatted(call.heap, call.heap.string(text), specification)));
}

// `field` is what stands between the braces: a position, a name or nothing, and perhaps a format.
void add_format_field(const Call& call, std::string_view field, std::size_t& automatic, TextMaker& text) {
  const std::string_view name = field.substr(0, field.find(':'));
  if (name.find_first_of(".[!") != npos || field.find('{') != npos) {
    throw Fault{outside_subset("this field of `format`", "use an f-string")};
  }
  const std::string_view specification = field.substr(std::min(name.size() + 1, field.size()));
  if (name.find_first_not_of("0123456789") != npos) {
    return text.add_field(call.keywords()->at(call.heap.string(name)), specification);
  }
  const std::size_t position = name.empty() ? automatic++ : static_cast<std::size_t>(*parse_integer(name));
  if (position >= call.rest().size()) fail("there are too few values for the format");
  text.add_field(call.rest()[position], specification);
}

Value format(const Call& call) {
  std::string_view rest = call.text(0);
  TextMaker text(call.heap);
  std::size_t automatic = 0;
  for (std::size_t start = rest.find_first_of("{}"); start != npos; start = rest.find_first_of("{}")) {
    text.add(rest.substr(0, start));
    const bool is_doubled = rest.substr(start + 1).starts_with(rest[start]);
    const std::size_t end = is_doubled ? start + 1 : rest.find('}', start);
    if (end == npos || end == start) fail("a brace in the format has no partner");
    if (is_doubled) {
      text.add(rest.substr(start, 1));
    } else {
      add_format_field(call, rest.substr(start + 1, end - start - 1), automatic, text);
    }
    rest.remove_prefix(end + 1);
  }
  text.add(rest);
  return std::move(text).finish();
}

}  // namespace

std::string_view stripped(std::string_view text) { return trimmed(text, whitespace, true, true); }

std::span<const Native> string_methods() {
  static const std::vector<Native> methods{
      {"format(self, *values, **named)", format},
      {"join(self, iterable)",
       [](const Call& call) { return joined(call.heap, call.text(0), collect(call.heap, call[1])); }},
      {"split(self, sep=, maxsplit=)", split},
      {"replace(self, old, new, count=)",
       [](const Call& call) { return joined(call.heap, call.text(2), pieces(call, most_cuts(call, 3))); }},
      {"count(self, part)", [](const Call& call) { return std::int64_t{std::ssize(pieces(call, -1))} - 1; }},
      {"find(self, part)", find},
      {"index(self, part)", find_or_fail},
      {"startswith(self, prefix)", has_affix<true>},
      {"endswith(self, suffix)", has_affix<false>},
      {"removeprefix(self, prefix)", without_affix<true>},
      {"removesuffix(self, suffix)", without_affix<false>},
      {"strip(self, characters=)", strip<true, true>},
      {"lstrip(self, characters=)", strip<true, false>},
      {"rstrip(self, characters=)", strip<false, true>},
      {"upper(self)", recase<true>},
      {"lower(self)", recase<false>},
      {"isalpha(self)", consists_of<true>},
      {"isdigit(self)", consists_of<false>},
      {"zfill(self, width)", zero_fill},
  };
  return methods;
}

}  // namespace rehearse::detail::script
