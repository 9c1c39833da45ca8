#include "record/process/rank.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <new>

#include "record/process/ends.h"
#include "record/process/fail.h"
#include "record/process/native.h"
#include "record/process/part.h"
#include "record/process/threads.h"

namespace rehearse::detail::recorder {
namespace {

struct Claim {
  std::mutex mutex;
  std::atomic<Status*> status = nullptr;
  std::atomic<bool> is_stray = false;
};

constinit Claim the_claim;

// Empty outside a recording. It is read once, since a program may clear its environment.
const std::string& stem_of_files() {
  static const std::string* const stem = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&the_claim) Claim; });
    const char* folder = std::getenv(folder_variable);
    const char* rank = std::getenv(rank_variable);
    return new std::string(folder && rank ? std::string(folder) + '/' + rank : "");
  }();
  return *stem;
}

// Null if another process has made it.
Status* make_status() {
  const int file = open(file_of_rank(".status").c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0 && errno == EEXIST) return nullptr;
  if (file < 0) fail("cannot make the call log");
  errno = posix_fallocate(file, 0, sizeof(Status));
  if (errno != 0) fail("cannot write the call log");
  void* shared = mmap(nullptr, sizeof(Status), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) fail("cannot map the call log");
  close(file);
  return static_cast<Status*>(shared);
}

void log_stray_process() {
  std::string bytes(part_header);
  append_record(bytes, Gap{.cause = Gap::Cause::unrecorded, .detail = "MPI or CUDA in a second process"});
  // Several may do this at once, so none empties the file.
  const int file = open(file_of_rank(".stray").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || write(file, bytes.data(), bytes.size()) != std::ssize(bytes))
    fail("cannot write the call log");
  close(file);
}

}  // namespace

bool is_recording_natively() {
  return !stem_of_files().empty() && !the_claim.is_stray.load(std::memory_order_relaxed);
}

bool claim_rank() {
  if (rank_status()) return true;
  const std::lock_guard lock(the_claim.mutex);
  if (rank_status() || !is_recording_natively()) return rank_status() != nullptr;
  Status* const status = make_status();
  if (!status) {
    log_stray_process();
    the_claim.is_stray = true;
    return false;
  }
  first_folder();
  status->process = getpid();
  part().open(file_of_rank(".part").c_str(), *status);
  count_threads_in(*status);
  prepare_for_ends();
  the_claim.status = status;
  return true;
}

Status* rank_status() { return the_claim.status.load(std::memory_order_acquire); }

std::string file_of_rank(std::string_view suffix) { return stem_of_files() + std::string(suffix); }

const std::string& first_folder() {
  static const std::string* const folder = [] {
    std::array<char, PATH_MAX> path{};
    return new std::string(getcwd(path.data(), path.size()) ? std::string(path.data()) + '/' : "");
  }();
  return *folder;
}

}  // namespace rehearse::detail::recorder
