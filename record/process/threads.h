#pragma once

#include <pthread.h>

#include <functional>

#include "record/process/status.h"

// Follows the threads of a natively recorded process. A thread enters the log only with its first call. Until
// then it just carries the hand-overs of the thread that started it, and of those that it has joined or met.
//
// The main thread is 0, and those that it starts are 1, 2 and so on. Those that thread 2 starts are 2001,
// 2002 and so on, so a number does not depend on which thread runs first.
namespace rehearse::detail::recorder {

using ThreadFunction = void* (*)(void*);

// These two stand for `pthread_create` and `pthread_join`, and return what the real one does.
int start_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadFunction function, void* argument,
                 decltype(&pthread_create) create);
int join_thread(pthread_t thread, bool waits_for_ever, const std::function<int()>& join);

// Likewise for `pthread_barrier_wait`.
int meet_threads(const pthread_barrier_t* barrier, const std::function<int()>& wait);

// For a thread's first `Entered`.
void begin_logging_thread();

// From now on a thread calls this before it starts another, and so does that as it begins.
void set_thread_prologue(void (*prologue)());
// Whether the caller is the main thread, or one that the program has started.
bool is_programs_thread();
// Whether the program has started any, even if that has ended since.
bool has_had_threads();
// Whether it was started within a replaced function, as MPI's own are, or by such a thread.
bool is_thread_of_a_library(pid_t thread);

// From now on the counts of threads are kept there.
void count_threads_in(Status& status);

}  // namespace rehearse::detail::recorder
