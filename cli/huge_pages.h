#pragma once

namespace rehearse::detail {

// Has the heap keep what is freed, and asks for huge pages. Where the system refuses, it changes only the
// speed. A large plan is written once and read a few times, so faults on fresh pages are much of its cost: on
// bench/workloads at 1,024 and 2,048 ranks this avoids over 90% of them and saves 14 to 18% of the CPU time.
// `mallopt` alone saves nothing.
void prefer_huge_pages();

}  // namespace rehearse::detail
