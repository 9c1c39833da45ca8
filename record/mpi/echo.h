#pragma once

#include <mpi.h>

#include <cstdint>

namespace rehearse::detail::mpi_layer {

// A program may test a request after every few instructions, which costs MPI far less than it would cost to
// look up a stack. So a test that keeps failing in a tight loop gets the same answer a few more times, before
// the recorder is entered at all. Such repeats would have left no record anyway.
class Echo {
 public:
  // `site` is where the call returns to, and `results` tells its frame and its outputs from others.
  Echo(const void* site, std::uintptr_t results, int count, const MPI_Request* requests);
  Echo(const Echo&) = delete;
  Echo& operator=(const Echo&) = delete;
  ~Echo();

  bool says_not_yet() const { return says_not_yet_; }

  // For the test that this thread is in, if that has an `Echo`. It lasts until the thread's next record.
  static void repeat_failure();

 private:
  bool says_not_yet_ = false;
};

}  // namespace rehearse::detail::mpi_layer
