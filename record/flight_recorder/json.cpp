#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "record/flight_recorder/plain.h"

namespace rehearse::detail::dumps {
namespace {

class PlainBuilder final : public nlohmann::json::json_sax_t {
 public:
  PlainBuilder(const Limit& nesting, Arena& arena)
      : nesting_(nesting), arena_(arena), open_{arena.container(false)} {}

  Plain result() const { return open_[0]->items[0]; }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override {
    return std::in_range<std::int64_t>(value) ? add(static_cast<std::int64_t>(value)) : null();
  }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return null(); }
  bool string(string_t& text) override { return add(arena_.keep(text)); }
  bool key(string_t& text) override { return string(text); }
  bool binary(binary_t& /*bytes*/) override { return null(); }
  bool start_object(std::size_t /*size*/) override { return open(true); }
  bool start_array(std::size_t /*size*/) override { return open(false); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    throw InputError(fmt::format("at byte {}: this is not valid JSON, or it is cut short", position - 1));
  }

 private:
  bool add(Plain value) {
    open_.back()->items.push_back(value);
    return true;
  }

  bool open(bool is_dict) {
    if (open_.size() > nesting_.most) throw InputError(nesting_.refusal("the JSON"));
    Container* container = arena_.container(is_dict);
    add(container);
    open_.push_back(container);
    return true;
  }

  const Limit& nesting_;
  Arena& arena_;
  std::vector<Container*> open_;
};

}  // namespace

Plain read_json(std::string_view bytes, const Limit& nesting, Arena& arena) {
  PlainBuilder builder(nesting, arena);
  nlohmann::json::sax_parse(bytes, &builder);
  return builder.result();
}

}  // namespace rehearse::detail::dumps
