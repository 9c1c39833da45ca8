#pragma once

#include <concepts>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "record/log/records.h"

namespace rehearse::detail::call_log {

// What is wrong with one record. Whoever knows the file and the rank makes an `InputError` of it.
struct BadRecord : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Reads what `Encoder` writes, or throws `BadRecord`. A text points into the bytes.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : unread_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }
  std::string_view unread() const { return unread_; }

 private:
  std::uint64_t number(std::uint64_t most) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (unread_.empty()) throw BadRecord("it ends before its last field");
      const std::uint64_t byte = static_cast<unsigned char>(unread_[0]);
      unread_.remove_prefix(1);
      if (shift == 63 && byte > 1) throw BadRecord("it has a number of more than 64 bits");
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) break;
    }
    if (value > most) throw BadRecord("one of its fields has an impossible value");
    return value;
  }

  void get(std::int64_t& value) {
    const std::uint64_t zigzag = number(~std::uint64_t{0});
    value = static_cast<std::int64_t>(zigzag % 2 == 0 ? zigzag >> 1U : ~(zigzag >> 1U));
  }
  void get(std::string_view& text) {
    const std::uint64_t size = number(~std::uint64_t{0});
    if (size > unread_.size()) throw BadRecord("it ends before its last field");
    text = unread_.substr(0, size);
    unread_.remove_prefix(size);
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (number(1) == 0) return value.reset();
    get(value ? *value : value.emplace());
  }
  // It grows item by item, so a false length takes no memory. Old items lend theirs.
  template <class T>
  void get(std::vector<T>& items) {
    const std::uint64_t size = number(~std::uint64_t{0});
    if (size < items.size()) items.resize(size);
    for (std::size_t i = 0; i < size; ++i) get(i < items.size() ? items[i] : items.emplace_back());
  }
  template <class T>
  void get(T& value) {
    if constexpr (std::unsigned_integral<T>) {
      value = static_cast<T>(number(std::numeric_limits<T>::max()));
    } else if constexpr (IsChoice<T>) {
      value = id_at<T>(number(index(last_of(value))));
    } else if constexpr (IsId<T>) {
      value = T{static_cast<std::uint32_t>(number(index(none<T>)) - 1)};
    } else {
      T::fields(*this, value);
    }
  }

  std::string_view unread_;
};

struct Framed {
  unsigned char kind;
  std::string_view fields;
};

// Takes the first record off `bytes`, unless they end within it or its kind is 0.
inline std::optional<Framed> take_record(std::string_view& bytes) try {
  if (bytes.empty() || bytes[0] == 0) return std::nullopt;
  Framed record{static_cast<unsigned char>(bytes[0])};
  Decoder decoder(bytes.substr(1));
  decoder(record.fields);
  bytes = decoder.unread();
  return record;
} catch (const BadRecord&) {
  return std::nullopt;
}

// Keeps one record of each kind, so that reading another seldom allocates.
template <class Variant = Record>
class RecordDecoder;

template <class... Kinds>
class RecordDecoder<std::variant<Kinds...>> {
 public:
  // Calls `visit` with the record, which it may change.
  template <class Visit>
  void decode(const Framed& framed, const Visit& visit) {
    unsigned kind = 0;
    const auto decode_as = [&](auto& record) {
      Decoder decoder(framed.fields);
      decoder(record);
      if (!decoder.unread().empty()) throw BadRecord("it has bytes after its last field");
      visit(record);
      return true;
    };
    if (!((++kind == framed.kind && decode_as(std::get<Kinds>(records_))) || ...))
      throw BadRecord("its kind is unknown");
  }

 private:
  std::tuple<Kinds...> records_;
};

}  // namespace rehearse::detail::call_log
