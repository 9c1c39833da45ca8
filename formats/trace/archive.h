#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/id.h"
#include "base/source.h"

namespace rehearse::detail {

// A compact binary form of plain data. One `fields(Archive&, T&)` for each type both writes and reads it, so
// the two cannot drift apart. A field that a later version adds is guarded by `version()`.
//
// An integer is LEB128, zigzagged if signed; an id is its index plus one, with 0 for none; a double is its
// bits; a string or a list is its length and its items; a variant is its position and its value.
class Archive {
 public:
  static Archive for_writing(std::uint32_t version) { return {version, std::nullopt}; }
  // Reading throws `InputError` if the bytes end early or hold an impossible value.
  static Archive for_reading(std::uint32_t version, std::string_view bytes) { return {version, bytes}; }

  std::uint32_t version() const { return version_; }
  bool is_reading() const { return unread_.has_value(); }
  bool is_at_end() const { return unread_->empty(); }
  const std::string& written() const { return written_; }

  template <class... Values>
  void operator()(Values&... values) {
    (fields(*this, values), ...);
  }
  // For an enumeration whose last enumerator is `last`.
  template <class Enum>
  void choice(Enum& value, Enum last) {
    const std::uint64_t position = number(index(value), index(last));
    if (is_reading()) value = id_at<Enum>(position);
  }

  // Each writes its argument, or ignores it and reads.
  std::uint64_t number(std::uint64_t value, std::uint64_t most = ~std::uint64_t{0});
  // Every item takes a byte or more, so no damaged length can make a huge list.
  std::size_t length(std::size_t value) { return number(value, is_reading() ? unread_->size() : value); }
  std::string_view bytes(std::string_view value);
  // A source is stored once, however many places are in it.
  SharedSource source(const SharedSource& value);

  [[noreturn]] static void refuse();

 private:
  Archive(std::uint32_t version, std::optional<std::string_view> unread)
      : version_(version), unread_(unread) {}

  std::uint32_t version_;
  std::optional<std::string_view> unread_;
  std::string written_;
  std::vector<SharedSource> sources_{nullptr};
};

// While writing, none of these changes its value.

template <std::unsigned_integral T>
void fields(Archive& archive, T& value) {
  const std::uint64_t stored = archive.number(value, std::numeric_limits<T>::max());
  if (archive.is_reading()) value = static_cast<T>(stored);
}

inline void fields(Archive& archive, std::int64_t& value) {
  const auto bits = static_cast<std::uint64_t>(value);
  const std::uint64_t stored = archive.number(value < 0 ? ~(bits << 1U) : bits << 1U);
  if (archive.is_reading())
    value = static_cast<std::int64_t>(stored % 2 != 0 ? ~(stored >> 1U) : stored >> 1U);
}

inline void fields(Archive& archive, double& value) {
  const std::uint64_t stored = archive.number(std::bit_cast<std::uint64_t>(value));
  if (archive.is_reading()) value = std::bit_cast<double>(stored);
}

template <IsId Id>
  requires(sizeof(Id) == sizeof(std::uint32_t))
void fields(Archive& archive, Id& id) {
  std::uint32_t shifted = index(id) + 1;
  archive(shifted);
  if (archive.is_reading()) id = Id{shifted - 1};
}

inline void fields(Archive& archive, std::string& text) {
  const std::string_view stored = archive.bytes(text);
  if (archive.is_reading()) text = stored;
}

inline void fields(Archive& archive, SharedSource& source) {
  SharedSource stored = archive.source(source);
  if (archive.is_reading()) source = std::move(stored);
}

template <class T>
void fields(Archive& archive, std::vector<T>& items) {
  const std::size_t size = archive.length(items.size());
  for (std::size_t i = 0; i < size; ++i) archive(archive.is_reading() ? items.emplace_back() : items[i]);
}

template <class Id, class T>
void fields(Archive& archive, Table<Id, T>& table) {
  archive(table.items);
}

template <class T>
void fields(Archive& archive, std::map<std::string, T, std::less<>>& entries) {
  const std::size_t size = archive.length(entries.size());
  for (std::size_t i = 0; i < size && archive.is_reading(); ++i)
    archive(entries[std::string(archive.bytes({}))]);
  if (archive.is_reading()) return;
  for (auto& [key, value] : entries) {
    archive.bytes(key);
    archive(value);
  }
}

template <class T>
void fields(Archive& archive, std::optional<T>& value) {
  if (archive.number(value.has_value(), 1) != 0) archive(archive.is_reading() ? value.emplace() : *value);
}

template <class T>
void fields(Archive& archive, std::shared_ptr<const T>& value) {
  if (archive.number(value != nullptr, 1) == 0) return;
  if (archive.is_reading()) value = std::make_shared<T>();
  archive(const_cast<T&>(*value));
}

template <class... Alternatives>
void fields(Archive& archive, std::variant<Alternatives...>& value) {
  const std::uint64_t stored = archive.number(value.index(), sizeof...(Alternatives) - 1);
  std::uint64_t position = 0;
  if (archive.is_reading())
    ((position++ == stored ? void(value.template emplace<Alternatives>()) : void()), ...);
  std::visit([&](auto& alternative) { archive(alternative); }, value);
}

// Only an alternative of a variant is ever empty, and its position says all.
template <class T>
  requires std::is_empty_v<T>
void fields(Archive& /*archive*/, T& /*value*/) {}

}  // namespace rehearse::detail
