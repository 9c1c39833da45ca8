#include "record/process/part_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

#include "record/log/encode.h"
#include "record/process/fail.h"

namespace rehearse::detail::recorder {
namespace {

constexpr std::uint64_t least_window_bytes = 1U << 16U;  // A multiple of any size of page.
constexpr std::uint64_t usual_window_bytes = 1U << 20U;

}  // namespace

void PartFile::open(const char* path, Growth growth) {
  file_ = ::open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file_ < 0) fail("cannot make the call log");
  growth_ = growth;
  append(call_log::part_header, {});
}

void PartFile::close() {
  if (window_) munmap(window_, window_end_ - window_begin_);
  if (file_ >= 0) ::close(file_);
  *this = {};
}

void PartFile::append(std::string_view head, std::string_view rest) {
  const std::size_t bytes = head.size() + rest.size();
  if (growth_ == Growth::by_record) {
    const std::array pieces{iovec{const_cast<char*>(head.data()), head.size()},
                            iovec{const_cast<char*>(rest.data()), rest.size()}};
    errno = ENOSPC;  // A short write sets none.
    if (std::cmp_not_equal(writev(file_, pieces.data(), pieces.size()), bytes))
      fail("cannot write the call log");
  } else {
    if (size_ + bytes > window_end_) map_room_for(bytes);
    char* const place = window_ + (size_ - window_begin_);
    std::copy(rest.begin(), rest.end(), std::copy(head.begin() + 1, head.end(), place + 1));
    std::atomic_ref(*place).store(head[0], std::memory_order_release);
  }
  size_ += bytes;
}

void PartFile::map_room_for(std::uint64_t bytes) {
  if (window_) munmap(window_, window_end_ - window_begin_);
  const auto rounded_down = [](std::uint64_t offset) { return offset - offset % least_window_bytes; };
  window_begin_ = rounded_down(size_);
  window_end_ = rounded_down(size_ + bytes + std::clamp(size_, least_window_bytes, usual_window_bytes));
  const auto begin = static_cast<off_t>(window_begin_);
  const auto length = static_cast<off_t>(window_end_ - window_begin_);
  // With the blocks taken beforehand, a full disk is an error here, and not a signal at some later store.
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file_, begin, length);
  if (error != 0) {
    errno = error;
    fail("cannot write the call log");
  }
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file_, begin);
  if (pages == MAP_FAILED) fail("cannot map the call log");
  window_ = static_cast<char*>(pages);
}

}  // namespace rehearse::detail::recorder
