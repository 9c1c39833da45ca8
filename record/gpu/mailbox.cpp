#include "record/gpu/mailbox.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <fstream>
#include <utility>

#include "record/process/fail.h"

namespace rehearse::detail::gpu {

using recorder::fail;

Mailbox::Mailbox(std::string folder) : folder_(std::move(folder) + "/") {
  const int file = open((folder_ + "bell").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || ftruncate(file, sizeof *bell_) != 0) fail("cannot reach the other ranks");
  void* shared = mmap(nullptr, sizeof *bell_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) fail("cannot reach the other ranks");
  close(file);
  bell_ = static_cast<std::atomic<std::uint32_t>*>(shared);
}

void Mailbox::post(std::span<const std::string> names, std::string_view bytes) const {
  if (names.empty()) return;
  const std::string draft = folder_ + names[0] + "~";
  if (!std::ofstream(draft, std::ios::binary).write(bytes.data(), std::ssize(bytes)).flush())
    fail("cannot write a message to another rank");
  for (const std::string& name : names) {
    if (link(draft.c_str(), (folder_ + name).c_str()) != 0) fail("cannot post a message to another rank");
  }
  unlink(draft.c_str());
  ring();
}

bool Mailbox::claim(const std::string& name) const {
  const int file = open((folder_ + name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0 && errno != EEXIST) fail("cannot reach the other ranks");
  if (file >= 0) close(file);
  return file >= 0;
}

std::optional<std::string> Mailbox::take(const std::string& name) const {
  const std::string path = folder_ + name;
  std::error_code is_missing;
  const std::uintmax_t size = std::filesystem::file_size(path, is_missing);
  if (is_missing) return std::nullopt;
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    fail("cannot read a message from another rank");
  unlink(path.c_str());
  return bytes;
}

// `std::atomic::wait` does not reach across processes.
void Mailbox::ring() const {
  ++*bell_;
  syscall(SYS_futex, bell_, FUTEX_WAKE, INT_MAX);
}

void Mailbox::await_ring(std::uint32_t seen, std::chrono::milliseconds most) const {
  const timespec limit{most.count() / 1000, most.count() % 1000 * 1'000'000};
  syscall(SYS_futex, bell_, FUTEX_WAIT, seen, &limit);
}

}  // namespace rehearse::detail::gpu
