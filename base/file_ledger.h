#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/file_kind.h"

namespace rehearse::detail {

// The device and the inode, which are the same through every path and link to a file.
using FileId = std::pair<dev_t, ino_t>;
std::optional<FileId> file_id_of(const std::string& path);
// The absolute path at which a file is or would be made, with every symbolic link followed.
std::string behind_links(const std::string& path);

// What one command has read, and what it is going to write. While a ledger lives, `read_file` and
// `write_file` report to it from every thread, so no output can replace an input or another output. Each
// refusal is an `InputError`.
//
// The library keeps none, since its caller may well replay a trace and later save another there. It writes
// only traces, and no call that does so reads one, so the rule of kinds protects its inputs.
class FileLedger {
 public:
  FileLedger();
  FileLedger(const FileLedger&) = delete;
  FileLedger& operator=(const FileLedger&) = delete;
  ~FileLedger();

  static FileLedger* current();

  // Announces the output that a flag names, so that a clash is refused before any work is done.
  void reserve(const std::string& flag, const std::string& path, FileKind kind);
  void note_read(const std::string& path);
  void require_free(const std::string& path, FileKind kind) const;
  void note_written(const std::string& path);

 private:
  struct Reservation {
    std::string flag;
    std::string path;    // As typed.
    std::string target;  // Behind links.
    FileKind kind;
    std::optional<FileId> replaced;  // The file that is there, until the output takes its place.
  };
  const Reservation* reservation_of(const std::string& path) const;

  mutable std::mutex mutex_;
  std::map<FileId, std::string> inputs_;
  std::vector<Reservation> reservations_;
};

}  // namespace rehearse::detail
