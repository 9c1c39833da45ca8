#include "base/file_ledger.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace rehearse::detail {
namespace {

FileLedger* current_ledger = nullptr;

[[noreturn]] void refuse_to_destroy(const std::string& output, const std::string& input) {
  throw InputError(fmt::format("{}: writing there would destroy the file that is being read{}", output,
                               input == output ? "" : " as " + input));
}

}  // namespace

// A device or a pipe has none, since writing to it replaces nothing.
std::optional<FileId> file_id_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

std::string behind_links(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;  // As many as Linux follows.
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  // `weakly_canonical` alone would stop at a link to a file that is not there yet.
  for (int links = 0; links < most_links && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target, error);
  const fs::path canonical = fs::weakly_canonical(target, error);
  return error ? target : canonical;
}

FileLedger::FileLedger() { ENSURE(std::exchange(current_ledger, this) == nullptr); }

FileLedger::~FileLedger() { current_ledger = nullptr; }

FileLedger* FileLedger::current() { return current_ledger; }

const FileLedger::Reservation* FileLedger::reservation_of(const std::string& path) const {
  if (reservations_.empty()) return nullptr;
  const std::string target = behind_links(path);
  const std::optional<FileId> id = file_id_of(path);
  const auto found = std::ranges::find_if(reservations_, [&](const Reservation& other) {
    return other.target == target || (id && other.replaced == id);
  });
  return found == reservations_.end() ? nullptr : &*found;
}

void FileLedger::reserve(const std::string& flag, const std::string& path, FileKind kind) {
  const std::scoped_lock lock(mutex_);
  if (const Reservation* other = reservation_of(path))
    throw InputError(fmt::format("{} {}: {} names the same file", flag, path, other->flag));
  reservations_.push_back({flag, path, behind_links(path), kind, file_id_of(path)});
}

void FileLedger::note_read(const std::string& path) {
  const std::optional<FileId> id = file_id_of(path);
  if (!id) return;
  const std::scoped_lock lock(mutex_);
  // First, so that the output is still refused if a caller takes this error for an unreadable file.
  inputs_.emplace(*id, path);
  const auto output = std::ranges::find(reservations_, id, &Reservation::replaced);
  if (output != reservations_.end()) refuse_to_destroy(output->path, path);
}

void FileLedger::require_free(const std::string& path, FileKind kind) const {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<FileId> id = file_id_of(path); id && inputs_.contains(*id))
    refuse_to_destroy(path, inputs_.at(*id));
  if (const Reservation* other = reservation_of(path); other && other->kind != kind)
    throw InputError(
        fmt::format("{}: {} goes there, but {} names the same file", path, noun_of(kind), other->flag));
}

void FileLedger::note_written(const std::string& path) {
  const std::optional<FileId> id = file_id_of(path);
  const std::string target = behind_links(path);
  const std::scoped_lock lock(mutex_);
  // The new file may have got the inode of an input that has since been deleted.
  if (id) inputs_.erase(*id);
  for (Reservation& reservation : reservations_) {
    if (reservation.target == target) reservation.replaced.reset();
  }
}

}  // namespace rehearse::detail
