#pragma once

#include <string>
#include <type_traits>

#include "record/gpu/gpu.h"

namespace rehearse::detail::gpu {

// The values of `cudaError_t` that the library returns. The driver's `CUresult` has the same.
enum class Status : int {  // NOLINT(performance-enum-size)
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_symbol = 13,
  no_device = 100,
  invalid_device = 101,
  illegal_state = 401,
  not_ready = 600,
  not_supported = 801,
  capture_unsupported = 900,
  capture_unjoined = 904,
  captured_event = 907,
};

// What `cudaGetLastError` gives this thread.
inline Status& last_status() {
  thread_local Status status = Status::success;
  return status;
}

inline Status failure(Status status) { return last_status() = status; }

template <class T>
Status answer(T* result, const std::type_identity_t<T>& value) {
  if (result) *result = value;
  return Status::success;
}

// The program has used something that the virtual GPU lacks.
inline void note_gap(const std::string& what) {
  look_up_stack();
  Locked()->part.gap(what);
}

inline Status lacking_call(const std::string& name) {
  note_gap(name);
  return failure(Status::not_supported);
}

// An MPI that knows CUDA looks for a GPU within MPI_Init. It must find none, and that is no gap.
inline bool is_called_by_library() { return caller().depth > 0; }

const char* text_of(Status status);

}  // namespace rehearse::detail::gpu
