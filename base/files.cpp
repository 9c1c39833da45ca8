#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void refuse(const std::string& path, std::string_view action, int error) {
  throw InputError(fmt::format("{}: cannot {} it: {}", path, action, std::strerror(error)));
}

bool write_all(const std::string& path, std::string_view bytes) {
  File file(std::fopen(path.c_str(), "wb"));
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fclose(file.release()) == 0;
}

// Renaming over a symbolic link would replace the link and leave its file as it was.
std::string behind_links(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first * 256U + second : second * 256U + first;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if (character >> 10U == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10U == 0x37) {
      at += 2;
      character = 0x10000 + ((character & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
    }
    append_character(text, character);
  }
  if (bytes.size() % 2 != 0) text += '\xFF';  // Half a character, which is then refused at its place.
  return text;
}

std::string with_unix_line_ends(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t end = text.find('\r'); end != std::string_view::npos; end = text.find('\r')) {
    result.append(text.substr(0, end)).push_back('\n');
    text.remove_prefix(end + (text.substr(end + 1).starts_with('\n') ? 2 : 1));
  }
  return result.append(text);
}

void require_utf8(const SharedSource& source) {
  const std::string_view text = source->text();
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const std::size_t length = byte == 0 ? 0 : byte < 0x80 ? 1 : character_length(text.substr(at));
    if (length == 0) {
      throw InputError({source, source->location_of(at)},
                       fmt::format("the byte 0x{:02x} is not UTF-8 text; save the file as UTF-8", byte));
    }
    at += length;
  }
}

}  // namespace

std::string read_file(const std::string& path, const Limit& limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) refuse(path, "read", errno);
  const auto check_size = [&](std::uint64_t size) {
    if (size > limit.most) throw InputError(fmt::format("{}: {}", path, limit.refusal("the file")));
  };
  check_size(static_cast<std::uint64_t>(status.st_size));
  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(status.st_size));
  std::array<char, 1U << 16U> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(bytes.size() + size);  // A pipe does not tell its size beforehand.
    bytes.append(block.data(), size);
  }
  if (std::ferror(file.get()) != 0) refuse(path, "read", errno);
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    // A device or a pipe must be written to, never replaced.
    if (!write_all(path, bytes)) refuse(path, "write", errno);
    return;
  }
  static std::atomic<unsigned> written = 0;
  const std::string target = behind_links(path);
  const std::string partial = fmt::format("{}.{}-{}.partial", target, getpid(), written++);
  if (!write_all(partial, bytes) || std::rename(partial.c_str(), target.c_str()) != 0) {
    const int error = errno;
    std::remove(partial.c_str());
    refuse(path, "write", error);
  }
}

DecodedText decode_text(const std::string& path, std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04"))
    throw InputError(path + ": it is a ZIP archive or a workbook; unpack it, or save the sheet as CSV");
  if (bytes.starts_with("\xD0\xCF\x11\xE0"))
    throw InputError(path + ": it is a workbook; save the sheet as CSV");
  if (bytes.starts_with("\x1F\x8B")) throw InputError(path + ": it is compressed; unpack it with gunzip");
  Encoding encoding = Encoding::utf8;
  std::string converted;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    encoding = Encoding::utf16;
    converted = from_utf16(bytes.substr(2), bytes[0] == '\xFE');
    bytes = converted;
  } else if (bytes.starts_with("\xEF\xBB\xBF")) {
    encoding = Encoding::utf8_with_mark;
    bytes.remove_prefix(3);
  }
  auto source = std::make_shared<const Source>(path, with_unix_line_ends(bytes));
  require_utf8(source);
  return {std::move(source), encoding};
}

}  // namespace rehearse::detail
