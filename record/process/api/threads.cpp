#include "record/process/threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include "record/process/native.h"

namespace rehearse::detail::recorder {
namespace {

template <class Function>
Function* replaced_by(Function* /*replacement*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int join_by(pthread_t thread, bool waits_for_ever, const std::function<int()>& join) {
  return is_recording_natively() ? join_thread(thread, waits_for_ever, join) : join();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, ThreadFunction function,
                   void* argument) noexcept {
  static const auto real = replaced_by(pthread_create, "pthread_create");
  return is_recording_natively() ? start_thread(thread, attributes, function, argument, real)
                                 : real(thread, attributes, function, argument);
}

int pthread_join(pthread_t thread, void** result) {
  static const auto real = replaced_by(pthread_join, "pthread_join");
  return join_by(thread, true, [&] { return real(thread, result); });
}

int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  static const auto real = replaced_by(pthread_tryjoin_np, "pthread_tryjoin_np");
  return join_by(thread, false, [&] { return real(thread, result); });
}

int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* deadline) {
  static const auto real = replaced_by(pthread_timedjoin_np, "pthread_timedjoin_np");
  return join_by(thread, !deadline, [&] { return real(thread, result, deadline); });
}

int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  static const auto real = replaced_by(pthread_barrier_wait, "pthread_barrier_wait");
  return is_recording_natively() ? meet_threads(barrier, [&] { return real(barrier); }) : real(barrier);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace rehearse::detail::recorder
