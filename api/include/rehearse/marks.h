#pragma once

// Marks let a runtime say what it is doing, so that `rehearse capture` can judge its ticks, its owners, its
// races and its values. This is C99 and C++, and there is nothing to link.
//
// Each mark is a statement. Outside `capture` it costs a load and a branch, and its arguments are not
// evaluated. With REHEARSE_NO_MARKS defined it costs nothing. Names are C strings, which need not outlive the
// mark, and each rank has its own actors and queues. Steps count from 0.

// NOLINTBEGIN: this is C, and it is compiled with its user's flags.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// On each rank, a step's marks must follow each other in this order, whatever the timing: launch, source
// tick, feeds and fetches, sink tick, finish. A rank may leave a kind of tick out, if it does so in all
// steps.
#define REHEARSE_LAUNCH(step) REHEARSE_PLAIN_(0, "", step)
#define REHEARSE_SOURCE_TICK(step) REHEARSE_PLAIN_(1, "", step)
#define REHEARSE_SINK_TICK(step) REHEARSE_PLAIN_(4, "", step)
#define REHEARSE_FINISH(step) REHEARSE_PLAIN_(5, "", step)

// The rank takes an input from its caller, or has an output ready for it. The elements are in row-major
// order, and the mark reads them. A variable is marked once, with its first value.
#define REHEARSE_FEED(step, name, data, bytes) REHEARSE_WHOLE_(2, name, step, data, bytes)
#define REHEARSE_FETCH(step, name, data, bytes) REHEARSE_WHOLE_(3, name, step, data, bytes)
#define REHEARSE_VARIABLE(name, data, bytes) REHEARSE_WHOLE_(6, name, 0, data, bytes)

// The same for a part of a tensor, which may be empty. `begin` and `shape` point at an int64_t for each axis.
#define REHEARSE_FEED_PART(step, name, data, bytes, axes, begin, shape) \
  REHEARSE_MARK_(2, name, step, data, bytes, axes, begin, shape)
#define REHEARSE_FETCH_PART(step, name, data, bytes, axes, begin, shape) \
  REHEARSE_MARK_(3, name, step, data, bytes, axes, begin, shape)
#define REHEARSE_VARIABLE_PART(name, data, bytes, axes, begin, shape) \
  REHEARSE_MARK_(6, name, 0, data, bytes, axes, begin, shape)

// The runtime has decided whether this rank has a part of a feed or a fetch, and so needs a callback for it.
#define REHEARSE_HOLDS(name, does_hold) REHEARSE_PLAIN_(7, name, (does_hold) ? 1 : 0)

// All that the thread does between these two is one firing of the actor. It follows that actor's earlier
// firings, but not those of other actors that the thread happens to have run.
#define REHEARSE_FIRE(actor) REHEARSE_PLAIN_(8, actor, 0)
#define REHEARSE_FIRED() REHEARSE_PLAIN_(9, "", 0)

// `item` is any number by which both ends know the item. Mark a push before another thread can see the item,
// and a pop once the item is had. All that came before the push then comes before all that follows the pop.
#define REHEARSE_PUSH(queue, item) REHEARSE_PLAIN_(10, queue, item)
#define REHEARSE_POP(queue, item) REHEARSE_PLAIN_(11, queue, item)
// A pop that would fail, and not wait, on an empty queue. Something else must order it after the push.
#define REHEARSE_TAKE(queue, item) REHEARSE_PLAIN_(12, queue, item)

// Uses of memory that threads, actors or streams share. The name is for reports.
#define REHEARSE_READ(name, data, bytes) REHEARSE_WHOLE_(13, name, 0, data, bytes)
#define REHEARSE_WRITE(name, data, bytes) REHEARSE_WHOLE_(14, name, 0, data, bytes)

// Nothing below is for direct use.

#ifdef __cplusplus
#define REHEARSE_NULL_ nullptr
#define REHEARSE_NUMBER_(number) static_cast<uint64_t>(number)
extern "C" {
#else
#define REHEARSE_NULL_ NULL
#define REHEARSE_NUMBER_(number) ((uint64_t)(number))
#endif

#define REHEARSE_PLAIN_(form, name, number) REHEARSE_WHOLE_(form, name, number, REHEARSE_NULL_, 0)
#define REHEARSE_WHOLE_(form, name, number, data, bytes) \
  REHEARSE_MARK_(form, name, number, data, bytes, 0, REHEARSE_NULL_, REHEARSE_NULL_)
#define REHEARSE_CALL_(hook, form, name, number, data, bytes, axes, begin, shape)                          \
  hook(form, name, REHEARSE_NUMBER_(number), data, REHEARSE_NUMBER_(bytes), REHEARSE_NUMBER_(axes), begin, \
       shape)

typedef void rehearse_hook_type_(int form, const char* name, uint64_t number, const void* data,
                                 uint64_t bytes, uint64_t axes, const int64_t* begin, const int64_t* shape);

#if defined(__linux__) && defined(__GNUC__) && !defined(REHEARSE_NO_MARKS)

// Each program or library has one. A weak reference to the recorder would do without it, but is bound to null
// for good in a program that is not position-independent.
extern __attribute__((visibility("hidden"))) rehearse_hook_type_* rehearse_hook_;
__attribute__((weak, visibility("hidden"))) rehearse_hook_type_* rehearse_hook_ = REHEARSE_NULL_;

// It is weak, since an old C library has it only with -ldl.
static void* rehearse_dlsym_(void* library, const char* name) __attribute__((weakref("dlsym")));

__attribute__((constructor(101))) static void rehearse_find_hook_(void) {
  if (rehearse_dlsym_ && getenv("REHEARSE_RECORDING")) {
    void* const found = rehearse_dlsym_(REHEARSE_NULL_, "rehearse_take_mark");
    __builtin_memcpy(&rehearse_hook_, &found, sizeof found);
    // Threads may start before the first mark.
    if (rehearse_hook_) rehearse_hook_(-1, "", 0, REHEARSE_NULL_, 0, 0, REHEARSE_NULL_, REHEARSE_NULL_);
  }
}

// The empty statement after the call keeps the caller's line on the stack.
#define REHEARSE_MARK_(...)                                      \
  do {                                                           \
    if (__builtin_expect(rehearse_hook_ != REHEARSE_NULL_, 0)) { \
      REHEARSE_CALL_(rehearse_hook_, __VA_ARGS__);               \
      __asm__ __volatile__("");                                  \
    }                                                            \
  } while (0)

#else

// The arguments are still checked, and count as used.
#define REHEARSE_MARK_(...)                                                \
  do {                                                                     \
    rehearse_hook_type_* rehearse_nothing_ = REHEARSE_NULL_;               \
    if (rehearse_nothing_) REHEARSE_CALL_(rehearse_nothing_, __VA_ARGS__); \
  } while (0)

#endif

#ifdef __cplusplus
}
#endif
// NOLINTEND
