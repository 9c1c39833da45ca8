#pragma once

#include <unordered_set>

#include "record/process/guards/watches.h"

namespace rehearse::detail::recorder::guards {

// Which pages are protected, for which watches. Only the static members need no lock.
class Protection {
 public:
  Protection(Budget& budget, std::pmr::memory_resource* memory)
      : budget_(budget), watches_(memory), ranges_(memory) {}

  // Its pages are protected from the next `arm` on, unless that is impossible or costs too much.
  void add(Watch& watch, std::uint64_t turns);
  void remove(Watch& watch);
  // Removes a watch that has used up its grant.
  void charge(Watch& watch, std::int64_t ns);

  void arm();
  void disarm();

  bool protects(std::uintptr_t page) const { return is_armed_ && find(page) != nullptr; }
  bool leaves_open(std::uintptr_t page) const { return is_armed_ && find(page) == nullptr; }
  // These do nothing to a page that is not protected.
  void open(std::uintptr_t page);
  void close(std::uintptr_t page);

  // Whether any watch has pages. It only becomes true during a hold.
  static inline constinit std::atomic<bool> is_wanted = false;
  // The threads that hold all pages open. While there is one, nothing is armed.
  static inline constinit std::atomic<std::uint32_t> holds = 0;
  // How often the program was found to run during a hold.
  static inline constinit std::atomic<std::uint64_t> lapses = 0;
  // It grows whenever pages cease to be protected, which a fault on its way must allow for.
  static inline constinit std::atomic<std::uint64_t> epoch = 0;

 private:
  struct Range {
    PageRange pages;
    bool allows_reads = false;
  };

  const Range* find(std::uintptr_t page) const;
  void merge_ranges();
  void give_up();

  Budget& budget_;
  std::pmr::unordered_set<Watch*> watches_;
  std::pmr::vector<Range> ranges_;  // Ascending and apart.
  bool is_stale_ = false;           // The watches have changed since the ranges were merged.
  bool is_armed_ = false;
};

}  // namespace rehearse::detail::recorder::guards
