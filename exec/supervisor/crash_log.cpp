#include "exec/supervisor/crash_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <ctime>
#include <fstream>

#include "base/files.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

// A signal handler can reach only globals.
std::atomic<CrashLog*> open_crash_log = nullptr;

std::int64_t milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

std::span<std::byte> mapped(int file, std::uint64_t offset, std::uint64_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset));
  return memory == MAP_FAILED ? std::span<std::byte>{} : std::span(static_cast<std::byte*>(memory), size);
}

// The file keeps what is written, so a long run keeps only one window of it resident. A region is a whole
// number of them.
constexpr std::size_t window_bytes = 1U << 16U;
constexpr std::size_t window_words = window_bytes / sizeof(std::uint32_t);

// It is faster than a fault for each page, which is what follows if the system does not know this advice.
void bring_in_window([[maybe_unused]] void* window) {
#ifdef MADV_POPULATE_WRITE
  madvise(window, window_bytes, MADV_POPULATE_WRITE);
#endif
}

CrashLogHead& head_of(std::span<std::byte> region) { return *reinterpret_cast<CrashLogHead*>(region.data()); }

}  // namespace

bool CrashLog::make(const std::string& path, std::string_view trace, const Plan& plan) try {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return false;
  write_file(path, trace, FileKind::trace);
  // A full disk must fail here, and not as a fault in the middle of the run.
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const bool has_room =
      posix_fallocate(file, 0, static_cast<off_t>(crash_log_offsets(plan, trace.size()).back())) == 0;
  close(file);
  if (!has_room) unlink(path.c_str());
  return has_room;
} catch (const InputError&) {
  return false;
}

std::unique_ptr<CrashLog> CrashLog::join(const std::string& path, std::uint64_t trace_bytes, const Plan& plan,
                                         Rank rank) {
  const std::vector<std::uint64_t> offsets = crash_log_offsets(plan, trace_bytes);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  std::span<std::byte> region;
  std::span<std::byte> first_head;
  if (lseek(file, 0, SEEK_END) == static_cast<off_t>(offsets.back())) {
    region = mapped(file, offsets[index(rank)], offsets[index(rank) + 1] - offsets[index(rank)]);
    first_head = mapped(file, offsets[0], sizeof(CrashLogHead));
  }
  close(file);
  if (!region.empty() && !first_head.empty())
    return std::unique_ptr<CrashLog>(new CrashLog(region, first_head, path));
  munmap(region.data(), region.size());
  munmap(first_head.data(), first_head.size());
  return nullptr;
}

bool CrashLog::blame(const std::string& path, std::uint64_t trace_bytes, const Plan& plan, Rank rank) {
  const std::uint64_t offset =
      crash_log_offsets(plan, trace_bytes)[index(rank)] + offsetof(CrashLogHead, is_lost);
  return std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
      .seekp(static_cast<std::streamoff>(offset))
      .put(1)
      .good();
}

std::string CrashLog::hint_for(const std::string& path) {
  return "see how far it got with: rehearse replay " + shell_word(path);
}

CrashLog::CrashLog(std::span<std::byte> region, std::span<std::byte> first_head, const std::string& path)
    : region_(region),
      first_head_(first_head),
      next_(reinterpret_cast<std::uint32_t*>(region.data() + sizeof(CrashLogHead))),
      window_end_(reinterpret_cast<std::uint32_t*>(region.data()) + window_words),
      hint_("the run was ended early; " + printable(hint_for(path)) + "\n"),
      began_ms_(milliseconds_now()) {
  bring_in_window(region_.data());
  head_of(region_).has_joined = 1;
  open_crash_log = this;
  struct sigaction action {};
  action.sa_handler = on_sigterm;
  sigaction(SIGTERM, &action, &earlier_);
}

CrashLog::~CrashLog() {
  sigaction(SIGTERM, &earlier_, nullptr);
  open_crash_log = nullptr;
  munmap(region_.data(), region_.size());
  munmap(first_head_.data(), first_head_.size());
}

void CrashLog::move_window() {
  madvise(window_end_ - window_words, window_bytes, MADV_DONTNEED);
  if (reinterpret_cast<std::byte*>(window_end_) == std::to_address(region_.end())) return;
  bring_in_window(window_end_);
  window_end_ += window_words;
}

void CrashLog::on_sigterm(int signal) {
  CrashLog* log = open_crash_log;
  if (!log) return;
  head_of(log->region_).dismissed_after_ms =
      static_cast<std::uint32_t>(milliseconds_now() - log->began_ms_ + 1);
  if (std::atomic_ref(head_of(log->first_head_).has_told_user).exchange(1) == 0) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, log->hint_.data(), log->hint_.size());
  }
  sigaction(signal, &log->earlier_, nullptr);
  raise(signal);
}

}  // namespace rehearse::detail
