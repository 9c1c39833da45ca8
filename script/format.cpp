#include "script/format.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "script/call.h"
#include "script/dict.h"
#include "script/lockstep.h"
#include "script/numbers.h"

namespace rehearse::detail::script {
namespace {

std::string float_text(double number) {
  if (std::isnan(number)) return "nan";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string_view::npos ? text + ".0" : text;
}

class Printer {
 public:
  Printer(Heap& heap, bool shows_anything) : heap_(heap), shows_anything_(shows_anything), text_(&heap) {}

  Text print(Value value) && {
    write(value);
    return std::move(text_);
  }

 private:
  void write(Value value) {
    heap_.budget.spend(1);
    if (const auto integer = value.get_if<std::int64_t>()) {
      text_ += std::to_string(*integer);
    } else if (const auto number = value.get_if<double>()) {
      text_ += float_text(*number);
    } else if (is<None>(value) || is<bool>(value)) {
      text_ += is<None>(value) ? "None" : is_true(value) ? "True" : "False";
    } else if (const auto* string = as<const String>(value)) {
      write_quoted(string->text);
    } else if (const Values* items = items_of(value)) {
      write_items(*items, is<List*>(value));
    } else if (const Dict* dict = as<Dict>(value)) {
      write_entries(*dict);
    } else if (const auto* range = as<const Range>(value)) {
      text_ += fmt::format("range({}, {}", range->start, range->stop);
      text_ += range->step == 1 ? ")" : fmt::format(", {})", range->step);
    } else if (!shows_anything_) {
      fail("{} cannot be turned into text", a_type(value));
    } else {
      const Signature* signature = signature_of(value);
      text_ += signature ? std::string(signature->name) : fmt::format("<{}>", type_name(value));
    }
  }

  void write_quoted(std::string_view string) {
    const char quote =
        string.find('\'') != std::string_view::npos && string.find('"') == std::string_view::npos ? '"'
                                                                                                  : '\'';
    text_ += quote;
    for (const char c : string) {
      if (const std::size_t control = std::string_view("\n\r\t").find(c); control != std::string_view::npos) {
        text_ += {'\\', "nrt"[control]};
      } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
        text_ += fmt::format("\\x{:02x}", static_cast<int>(c));
      } else {
        text_.append(c == quote || c == '\\' ? "\\" : "").push_back(c);
      }
    }
    text_ += quote;
  }

  void write_items(const Values& items, bool is_list) {
    const Budget::Level level(heap_.budget, "the value");
    text_ += is_list ? '[' : '(';
    for (const Value& item : items) {
      if (&item != items.data()) text_ += ", ";
      write(item);
    }
    text_ += is_list ? "]" : items.size() == 1 ? ",)" : ")";
  }

  void write_entries(const Dict& dict) {
    const Budget::Level level(heap_.budget, "the value");
    text_ += '{';
    std::size_t position = 0;
    for (const char* separator = ""; const Dict::Entry* entry = dict.next(position); separator = ", ") {
      text_ += separator;
      write(entry->key);
      text_ += ": ";
      write(entry->value);
    }
    text_ += '}';
  }

  Heap& heap_;
  bool shows_anything_;
  Text text_;
};

// [[fill]align][sign][0][width][.precision][type], where 0 stands for what was left out.
struct Specification {
  char fill = 0;
  char align = 0;
  char sign = 0;
  bool zero_padded = false;
  std::int64_t width = 0;
  std::optional<std::int64_t> precision;
  char type = 0;
};

char take_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text[0]) == std::string_view::npos) return 0;
  return std::exchange(text, text.substr(1))[0];
}

std::optional<std::int64_t> take_number(std::string_view& text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  return parse_integer(std::exchange(text, text.substr(end)).substr(0, end));
}

Specification parse_specification(const std::string_view whole) {
  constexpr std::int64_t most_digits = 1000;
  std::string_view text = whole;
  Specification result;
  if (text.find_first_of("<>^=", 1) == 1) result.fill = std::exchange(text, text.substr(1))[0];
  result.align = take_one_of(text, "<>^=");
  result.sign = take_one_of(text, "+- ");
  result.zero_padded = take_one_of(text, "0") != 0;
  result.width = take_number(text).value_or(0);
  if (take_one_of(text, ".") != 0) result.precision = take_number(text).value_or(most_digits + 1);
  result.type = take_one_of(text, "sdboxXefg%");
  if (!text.empty() || result.precision > most_digits)
    throw Fault{outside_subset("the format " + ticked(whole))};
  return result;
}

// Without its sign. Nothing if the specification does not suit the number.
std::optional<std::string> digits_of(Value number, const Specification& specification) {
  const char type = specification.type;
  const auto integer = as_integer(number);
  if (integer && !specification.precision &&
      (type == 0 || std::string_view("dboxX").find(type) != std::string_view::npos)) {
    const std::string digits =
        fmt::format(fmt::runtime(std::string("{:") + (type == 0 ? 'd' : type) + '}'), *integer);
    return digits.substr(*integer < 0 ? 1 : 0);
  }
  const double size = std::fabs(*as_number(number));
  const auto precision = static_cast<int>(specification.precision.value_or(6));
  if (type == 0 && !specification.precision) return float_text(size);
  if (type == 'e') return fmt::format("{:.{}e}", size, precision);
  if (type == 'f') return fmt::format("{:.{}f}", size, precision);
  if (type == 'g') return fmt::format("{:.{}g}", size, std::max(precision, 1));
  if (type == '%') return fmt::format("{:.{}f}%", size * 100, precision);
  return std::nullopt;
}

Text padded(Heap& heap, std::string_view sign, std::string_view body, const Specification& specification,
            char usual_align) {
  const char align = specification.align != 0 ? specification.align : usual_align;
  const char fill = specification.fill != 0 ? specification.fill : specification.zero_padded ? '0' : ' ';
  const auto width = static_cast<std::size_t>(specification.width);
  heap.budget.require(width / Budget::bytes_per_step, "the width");
  const std::size_t padding = width - std::min(width, sign.size() + character_count(body));
  const std::size_t before = align == '<' ? 0 : align == '^' ? padding / 2 : padding;
  Text text(before, fill, &heap);
  text.insert(align == '=' ? 0 : before, sign).append(body).append(padding - before, fill);
  return text;
}

Text formatted(Heap& heap, Value value, const Specification& specification) {
  const auto* string = as<const String>(value);
  if (string && (specification.type == 0 || specification.type == 's') && specification.sign == 0 &&
      specification.align != '=' && (string->is_ascii() || !specification.precision)) {
    return padded(heap, "", string->text.substr(0, specification.precision.value_or(std::string_view::npos)),
                  specification, '<');
  }
  const auto number = as_number(value);
  const auto digits = number ? digits_of(value, specification) : std::nullopt;
  if (!digits) fail("scripts cannot use this format on {}", a_type(value));
  const bool is_negative = std::signbit(*number) && !std::isnan(*number);
  const char* sign = is_negative                 ? "-"
                     : specification.sign == '+' ? "+"
                     : specification.sign == ' ' ? " "
                                                 : "";
  return padded(heap, sign, *digits, specification, specification.zero_padded ? '=' : '>');
}

// `field` is what follows a `%`, such as `-3d`.
Text percent_field(Heap& heap, std::string_view field, Value value) {
  const char type = field.back();
  const bool is_left = take_one_of(field, "-") != 0;
  Specification specification = parse_specification(field.substr(0, field.size() - 1));
  const bool is_text = type == 's' || type == 'r';
  if (is_left || is_text) {
    specification.align = is_left ? '<' : '>';
    specification.fill = ' ';
  }
  if (is_text)
    return formatted(heap, heap.string(type == 's' ? str_of(heap, value) : repr_of(heap, value)),
                     specification);
  specification.type = type == 'i' ? 'd' : type;
  if (specification.type == 'd' && is<double>(value)) value = truncated(value.get<double>());
  return formatted(heap, value, specification);
}

void add_percent_field(Heap& heap, TextMaker& text, std::string_view field, Value value) {
  if (!varies(value)) return text.add(percent_field(heap, field, value));
  if (field == "s" || (field == "d" && is<std::int64_t>(value_at(value, 0)))) return text.add_field(value);
  text.add_field(for_each_instance(
      "percent field", {value, heap.string(field)},
      [&](std::span<const Value> own) { return heap.string(percent_field(heap, field, own[0])); }));
}

}  // namespace

Text repr_of(Heap& heap, Value value) { return Printer(heap, false).print(value); }

Text str_of(Heap& heap, Value value) {
  const auto* string = as<const String>(value);
  return string ? Text(string->text, &heap) : repr_of(heap, value);
}

std::string shown(Heap& heap, Value value) { return std::string(Printer(heap, true).print(value)); }

Text formatted(Heap& heap, Value value, std::string_view specification) {
  heap.budget.spend_reading(specification.size());
  return specification.empty() ? str_of(heap, value)
                               : formatted(heap, value, parse_specification(specification));
}

Value percent_format(Heap& heap, std::string_view pattern, Value arguments) {
  heap.budget.spend_reading(pattern.size());
  const auto* tuple = as<const Tuple>(arguments);
  std::span<const Value> values = tuple ? std::span(tuple->items) : std::span<const Value>(&arguments, 1);
  TextMaker text(heap);
  for (std::size_t start = pattern.find('%'); start != std::string_view::npos; start = pattern.find('%')) {
    text.add(pattern.substr(0, start));
    const std::size_t end =
        std::min(pattern.find_first_not_of("+- .0123456789", start + 1), pattern.size() - 1);
    const std::string_view field = pattern.substr(start + 1, end - start);
    pattern.remove_prefix(end + 1);
    if (field == "%") {
      text.add("%");
      continue;
    }
    if (field.find_first_of("srdioxXefg") == std::string_view::npos)
      throw Fault{outside_subset(ticked(fmt::format("%{}", field)))};
    if (values.empty()) fail("there are too few values for the format");
    add_percent_field(heap, text, field, values.front());
    values = values.subspan(1);
  }
  if (!values.empty()) fail("there are too many values for the format");
  text.add(pattern);
  return std::move(text).finish();
}

Value converted(Heap& heap, Value value, bool is_repr) {
  if (!varies(value)) return heap.string(is_repr ? repr_of(heap, value) : str_of(heap, value));
  return for_each_instance(is_repr ? "repr" : "str", {value},
                           [&](std::span<const Value> own) { return converted(heap, own[0], is_repr); });
}

void TextMaker::add_field(Value value, std::string_view specification) {
  if (varies(value) && !specification.empty()) {
    value = for_each_instance(
        "format", {value, heap_.string(specification)},
        [&](std::span<const Value> own) { return heap_.string(formatted(heap_, own[0], specification)); });
    specification = {};
  }
  if (!varies(value)) return add(formatted(heap_, value, specification));
  pieces_.insert(pieces_.end(), {heap_.string(text_), value});
  text_.clear();
}

Value TextMaker::finish() && {
  if (pieces_.empty()) return heap_.string(text_);
  Lockstep& lockstep = *as<const Varying>(pieces_.back())->lockstep;
  pieces_.emplace_back(heap_.string(text_));
  return lockstep.text(std::move(pieces_));
}

}  // namespace rehearse::detail::script
