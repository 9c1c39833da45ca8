#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <tuple>

#include "base/error.h"
#include "base/file_ledger.h"

namespace rehearse::detail {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void refuse(const std::string& path, std::string_view action, int error) {
  throw InputError(fmt::format("{}: cannot {} it: {}", path, action, std::strerror(error)));
}

bool write_and_close(File file, std::string_view bytes) {
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fclose(file.release()) == 0;
}

// The mode comes before the bytes, so that a private file is at no moment open to others.
bool write_new_file(const std::string& path, std::string_view bytes, const struct stat* like) {
  File file(std::fopen(path.c_str(), "wbx"));
  if (file && like) {
    // Only a member of the group may keep it, and some file systems have neither groups nor modes.
    std::ignore = fchown(fileno(file.get()), static_cast<uid_t>(-1), like->st_gid);
    fchmod(fileno(file.get()), like->st_mode & ALLPERMS);
  }
  return write_and_close(std::move(file), bytes);
}

// As `/dev/stdout` is, once the shell has sent the output to a file.
bool is_standard_output(const std::string& path) {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 && file_id_of(path) == FileId{status.st_dev, status.st_ino};
}

std::string head_of(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse(path, "replace", errno);
  std::string head(std::size_t{1} << 16U, '\0');
  head.resize(std::fread(head.data(), 1, head.size(), file.get()));
  if (std::ferror(file.get()) != 0) refuse(path, "replace", errno);
  return head;
}

// What is not valid ends the text with a byte that is then refused at its place.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i) {
    const auto first = static_cast<unsigned char>(bytes[2 * i]);
    const auto second = static_cast<unsigned char>(bytes[2 * i + 1]);
    units[i] = static_cast<char16_t>(big_endian ? first * 256U + second : second * 256U + first);
  }
  std::string text;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return text + '\xFF';
  }
  return bytes.size() % 2 == 0 ? text : text + '\xFF';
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
  // Most files are ASCII, which is far quicker to see than to decode.
  const bool is_ascii =
      std::accumulate(text.begin(), text.end(), std::uint8_t{0}, std::bit_or<std::uint8_t>()) < 0x80;
  const auto invalid = is_ascii ? text.end() : utf8::find_invalid(text.begin(), text.end());
  const std::size_t at = std::min(static_cast<std::size_t>(invalid - text.begin()), text.find('\0'));
  if (at == text.size()) return;
  throw InputError({source, source->location_of(at)},
                   fmt::format("the byte 0x{:02x} is not UTF-8 text; save the file as UTF-8",
                               static_cast<unsigned char>(text[at])));
}

}  // namespace

void note_input(const std::string& path) {
  if (FileLedger* ledger = FileLedger::current()) ledger->note_read(path);
}

std::string read_file(const std::string& path, const Limit& limit) {
  note_input(path);
  return read_cached_file(path, limit);
}

std::string read_cached_file(const std::string& path, const Limit& limit) {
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

void require_replaceable(const std::string& path, FileKind kind) {
  if (const FileLedger* ledger = FileLedger::current()) ledger->require_free(path, kind);
  std::error_code missing;
  if (std::filesystem::is_directory(path, missing)) refuse(path, "write", EISDIR);
  if (is_standard_output(path)) {
    if (std::filesystem::is_symlink(path, missing)) return;
    throw InputError(fmt::format("{}: standard output goes to the same file", path));
  }
  if (kind != FileKind::internal && file_id_of(path) && !opens_as(kind, head_of(path))) {
    throw InputError(fmt::format(
        "{}: writing there would destroy a file that is not {}; choose another name, or delete it first",
        path, noun_of(kind)));
  }
}

void write_file(const std::string& path, std::string_view bytes, FileKind kind) {
  require_replaceable(path, kind);
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno == ELOOP) refuse(path, "write", ELOOP);
  if (exists && (!S_ISREG(status.st_mode) || is_standard_output(path))) {
    // A device, a pipe or the command's own output must be written to, never replaced.
    File stream(is_standard_output(path) ? fdopen(dup(STDOUT_FILENO), "wb") : std::fopen(path.c_str(), "wb"));
    if (!write_and_close(std::move(stream), bytes)) refuse(path, "write", errno);
    return;
  }
  // Renaming over a symbolic link would replace the link and leave its file as it was.
  const std::string target = behind_links(path);
  const std::string partial = fmt::format("{}.{}-{:x}.partial", target, getpid(), std::random_device()());
  if (!write_new_file(partial, bytes, exists ? &status : nullptr) ||
      std::rename(partial.c_str(), target.c_str()) != 0) {
    const int error = errno;
    std::remove(partial.c_str());
    refuse(path, "write", error);
  }
  if (FileLedger* ledger = FileLedger::current()) ledger->note_written(path);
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
