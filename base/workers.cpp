#include "base/workers.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace rehearse::detail {

void call_on_workers(std::size_t times, void (*body)(void*), void* context) {
  // Scripts count on the usual stack of a main thread, which is twice oneTBB's.
  static const tbb::global_control stack(tbb::global_control::thread_stack_size, std::size_t{8} << 20U);
  // Unless isolated, a thread that waits here could take up the work of an outer loop, on top of its own
  // stack and with its own locks held.
  tbb::this_task_arena::isolate([=] {
    tbb::parallel_for(
        std::size_t{0}, times, [=](std::size_t /*call*/) { body(context); }, tbb::simple_partitioner());
  });
}

}  // namespace rehearse::detail
