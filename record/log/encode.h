#pragma once

#include <concepts>
#include <string>
#include <type_traits>

#include "record/log/records.h"

// All that a recorder needs. It is a header alone, so that a preloaded library links nothing for it.
//
// A rank appends to a file of its own, its part: `part_header`, and then records. A part may stop at any
// byte. A kind of 0 ends it too, so a recorder may write into a file of zeros if it sets each kind last.
namespace rehearse::detail::call_log {

constexpr std::string_view part_header = "rehearse part 1\n";

class Encoder {
 public:
  explicit Encoder(std::string& bytes) : bytes_(bytes) {}

  void operator()(const auto&... values) { (put(values), ...); }

 private:
  void put(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
    bytes_ += static_cast<char>(number);
  }
  void put(std::int64_t number) {
    const std::uint64_t doubled = static_cast<std::uint64_t>(number) << 1U;
    put(number < 0 ? ~doubled : doubled);
  }
  void put(std::string_view text) {
    put(std::uint64_t{text.size()});
    bytes_ += text;
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(std::uint64_t{items.size()});
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (std::unsigned_integral<T>) {
      put(std::uint64_t{value});
    } else if constexpr (IsChoice<T>) {
      put(index(value));
    } else if constexpr (IsId<T>) {
      put(index(value) + 1U);  // Which wraps round to 0 for none.
    } else {
      T::fields(*this, value);
    }
  }

  std::string& bytes_;
};

template <class T, std::size_t position = 0>
constexpr char kind_of() {
  if constexpr (std::same_as<T, std::variant_alternative_t<position, Record>>) {
    return static_cast<char>(position + 1);
  } else {
    return kind_of<T, position + 1>();
  }
}

template <class T>
void append_record(std::string& bytes, const T& record) {
  bytes += kind_of<T>();
  const std::size_t start = bytes.size();
  Encoder{bytes}(record);
  std::string size;
  Encoder{size}(std::uint64_t{bytes.size() - start});
  bytes.insert(start, size);
}

}  // namespace rehearse::detail::call_log
