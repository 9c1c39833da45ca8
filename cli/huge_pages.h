#pragma once

namespace rehearse::detail {

// A large plan is written once and read a few times, so faults on fresh pages are a quarter of its cost. This
// has the heap keep what is freed, and asks for huge pages. Where the system refuses, it changes only the
// speed.
void prefer_huge_pages();

}  // namespace rehearse::detail
