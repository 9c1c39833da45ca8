#include "cli/quiet_start.h"

#include <sched.h>

namespace rehearse::detail {
namespace {

cpu_set_t all_cores;
bool is_on_one_core = false;

void keep_to_one_core(int /*count*/, char** /*words*/, char** /*environment*/) {
  const int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof all_cores, &all_cores) != 0) return;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  is_on_one_core = sched_setaffinity(0, sizeof one, &one) == 0;
}

// These run before any library's initialisers.
[[gnu::used, gnu::section(".preinit_array")]] const auto before_the_libraries = &keep_to_one_core;

}  // namespace

void reclaim_cores() {
  if (is_on_one_core) sched_setaffinity(0, sizeof all_cores, &all_cores);
}

}  // namespace rehearse::detail
