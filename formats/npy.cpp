#include "formats/npy.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view npy_magic = "\x93NUMPY";

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// The header is a Python dict, such as {'descr': '<f4', 'fortran_order': False, 'shape': (5, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    until("}", [&] { entry(header); });
    skip_spaces();
    if (!rest_.empty()) refuse("its end");
    if (!header.descr || !header.fortran_order || !header.shape)
      throw InputError("its header needs `descr`, `fortran_order` and `shape`");
    return header;
  }

 private:
  void entry(Header& header) {
    const std::string_view key = string();
    expect(":");
    if (key == "descr") {
      if (take("[")) throw InputError("it holds records, not numbers");
      header.descr = string();
    } else if (key == "fortran_order") {
      header.fortran_order = take("True");
      if (!*header.fortran_order) expect("False");
    } else if (key == "shape") {
      expect("(");
      header.shape.emplace();
      until(")", [&] { header.shape->push_back(integer()); });
    } else {
      throw InputError(fmt::format("its header has the unknown key {}", ticked(key)));
    }
  }

  template <class Item>
  void until(std::string_view closer, const Item& item) {
    while (!take(closer)) {
      item();
      if (!take(",")) return expect(closer);
    }
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t integer() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) refuse("a length");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2 wrote it.
    return value;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool take(std::string_view word) {
    skip_spaces();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void expect(std::string_view word) {
    if (!take(word)) refuse(ticked(word));
  }
  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError(
        fmt::format("its header is malformed: expected {} before {}", wanted, ticked(rest_.substr(0, 12))));
  }

  std::string_view rest_;
};

template <class Stored, class Held>
void decode(const char* data, bool big_endian, Tensor& tensor) {
  for (Held& value : tensor.values<Held>()) {
    std::array<char, sizeof(Stored)> bytes;
    std::memcpy(bytes.data(), data, bytes.size());
    data += bytes.size();
    if (big_endian) std::ranges::reverse(bytes);
    value = static_cast<Held>(+std::bit_cast<Stored>(bytes));
  }
}

struct ElementFormat {
  std::string_view code;
  std::size_t stored_bytes;
  DType dtype;
  void (*decode)(const char* data, bool big_endian, Tensor& tensor);
};

template <class Stored, class Held>
constexpr ElementFormat stored_as(std::string_view code) {
  return {code, sizeof(Stored), dtype_of<Held>(), decode<Stored, Held>};
}

// The first for each dtype is the one that is written, and `f2` for f16.
constexpr std::array element_formats{stored_as<float, float>("f4"),
                                     stored_as<double, double>("f8"),
                                     stored_as<std::int64_t, std::int64_t>("i8"),
                                     stored_as<std::uint8_t, bool>("b1"),
                                     stored_as<F16, float>("f2"),
                                     stored_as<std::int32_t, std::int64_t>("i4"),
                                     stored_as<std::int16_t, std::int64_t>("i2"),
                                     stored_as<std::int8_t, std::int64_t>("i1"),
                                     stored_as<std::uint32_t, std::int64_t>("u4"),
                                     stored_as<std::uint16_t, std::int64_t>("u2"),
                                     stored_as<std::uint8_t, std::int64_t>("u1")};

const ElementFormat& format_of(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* const found = std::ranges::find(element_formats, code, &ElementFormat::code);
  if (found == element_formats.end())
    throw InputError(
        fmt::format("its dtype {} is not read; save it as float32, float64, int64 or bool", ticked(descr)));
  return *found;
}

// Removes all that comes before the data from `bytes`.
Header take_header(std::string_view& bytes) {
  const auto take = [&](std::size_t count) {
    if (bytes.size() < count) throw InputError("it ends inside its header");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  if (bytes.starts_with("PK"))
    throw InputError("it is a zip archive, such as an .npz file, not an .npy file");
  if (!bytes.starts_with(npy_magic)) throw InputError("it is not an .npy file");
  const int version = static_cast<unsigned char>(take(npy_magic.size() + 2)[npy_magic.size()]);
  if (version < 1 || version > 3) throw InputError(fmt::format("its version is {}, not 1, 2 or 3", version));
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderParser(take(length)).parse();
}

Tensor parse_npy(std::string_view bytes, const Limit& tensor_bytes) {
  const Header header = take_header(bytes);
  const ElementFormat& format = format_of(*header.descr);
  TensorType type{format.dtype, *header.shape};
  check_type(type);
  if (const std::uint64_t needed = type.count() * format.stored_bytes; bytes.size() != needed)
    throw InputError(fmt::format("it is {}: the shape {} needs {} of data, but it has {}",
                                 bytes.size() < needed ? "truncated" : "too long", text_of(type.shape),
                                 counted(needed, "byte"), with_commas(bytes.size())));
  if (type.bytes() > tensor_bytes.most) throw InputError(tensor_bytes.refusal("it"));
  if (*header.fortran_order) std::ranges::reverse(type.shape);
  Tensor tensor(type);
  format.decode(bytes.data(), header.descr->starts_with('>'), tensor);
  if (*header.fortran_order) return evaluated({"transpose"}, {&tensor, 1});
  return tensor;
}

std::string header_text(const TensorType& type) {
  const auto* const format = type.dtype == DType::f16
                                 ? &format_of("f2")
                                 : std::ranges::find(element_formats, type.dtype, &ElementFormat::dtype);
  ENSURE(format != element_formats.end());
  const std::string list = text_of(type.shape);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 format->stored_bytes == 1 ? '|' : '<', format->code,
                                 list.substr(1, list.size() - 2), type.shape.size() == 1 ? "," : "");
  // NumPy leaves room for the first length to grow to 21 digits, and starts the data at a multiple of 64.
  if (!type.shape.empty()) text.append(21 - std::to_string(type.shape[0]).size(), ' ');
  text.append(64 - (npy_magic.size() + 4 + text.size() + 1) % 64, ' ');
  return text + '\n';
}

}  // namespace

Tensor read_npy(const std::string& path, const Limit& tensor_bytes) {
  return decode_npy(path, read_file(path, tensor_bytes), tensor_bytes);
}

Tensor decode_npy(const std::string& path, std::string_view bytes, const Limit& tensor_bytes) {
  try {
    return parse_npy(bytes, tensor_bytes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path, error.cause()));
  }
}

Tensor decode_elements(std::string_view code, const Shape& shape, std::string_view bytes) {
  const ElementFormat& format = format_of(code);
  Tensor tensor(TensorType{format.dtype, shape});
  ENSURE(bytes.size() == tensor.count() * format.stored_bytes);
  format.decode(bytes.data(), false, tensor);
  return tensor;
}

void write_npy(const std::string& path, const Tensor& tensor) {
  if (tensor.dtype() == DType::bf16) return write_npy(path, cast_tensor(tensor, DType::f32));
  const std::string header = header_text(tensor.type());
  std::string bytes(npy_magic);
  bytes += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  write_file(path, bytes, FileKind::tensor);
}

}  // namespace rehearse::detail
