#include "record/process/guards/x86_64/run_ahead.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "record/process/guards/x86_64/copies.h"
#include "record/process/guards/x86_64/thread.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr int most_instructions = 20'000;  // Signals and other threads wait meanwhile.
constexpr int most_idle_instructions = 150;

// A copy must not fault, so each page is tried before its first use.
class Reach {
 public:
  enum class Page : std::uint8_t { unusable, readable, writable, opened };

  Reach(const Standstill& standstill, std::int64_t& cost_ns) : standstill_(standstill), cost_ns_(cost_ns) {}

  // The higher of the kinds of its pages, unless one is unusable.
  Page of(const Touch& touch) {
    const Page first = of(page_of(touch.address), touch.is_write);
    const std::uintptr_t last_page = page_of(touch.address + touch.length - 1);
    if (last_page == page_of(touch.address) || first == Page::unusable) return first;
    const Page last = of(last_page, touch.is_write);
    return last == Page::unusable ? last : std::max(first, last);
  }

 private:
  struct Known {
    std::uintptr_t page = 0;
    Page kind = Page::unusable;
  };

  Page of(std::uintptr_t page, bool is_write) {
    Known& known = known_[page / page_bytes % known_.size()];
    if (known.page != page || (is_write && known.kind == Page::readable))
      known = {page, tried(page, is_write)};
    return known.kind;
  }

  Page tried(std::uintptr_t page, bool is_write) {
    if (standstill_.protects(page)) return opened(page);
    cost_ns_ += system_call_ns;
    const long advice = is_write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (system_call(SYS_madvise, {static_cast<long>(page), page_bytes, advice}) != 0) return Page::unusable;
    return is_write ? Page::writable : Page::readable;
  }

  Page opened(std::uintptr_t page) const {
    TrapThread& own = trap_thread();
    if (std::ranges::count(std::span(own.open_pages).first(own.open_count), page) > 0) return Page::opened;
    if (own.open_count == own.open_pages.size()) return Page::unusable;
    standstill_.open(page);
    own.open_pages[own.open_count++] = page;
    return Page::opened;
  }

  const Standstill& standstill_;
  std::int64_t& cost_ns_;
  std::array<Known, 61> known_;
};

}  // namespace

std::optional<std::int64_t> run_ahead(const Standstill& standstill, ucontext_t& context) {
  const greg_t* registers = context.uc_mcontext.gregs;
  std::int64_t cost_ns = 0;
  Reach reach(standstill, cost_ns);
  int count = 0;
  int last_busy = 0;
  const auto is_harmless = [&](const MemoryOperand& operand) {
    const Touch touch = operand.touch(registers);
    if (is_used_by_handler(touch.address, touch.length)) return false;
    const Reach::Page page = reach.of(touch);
    if (page != Reach::Page::opened) return page != Reach::Page::unusable;
    last_busy = count;
    cost_ns += lookup_ns;
    return count == 0 || !standstill.forbids(touch);  // The first has been judged.
  };
  // What other threads do on an open page is not seen.
  const int most = are_other_threads_running() ? 1 : most_instructions;
  for (; count < most && count - last_busy < most_idle_instructions; ++count) {
    const auto address = static_cast<std::uintptr_t>(registers[REG_RIP]);
    if (reach.of({address, ZYDIS_MAX_INSTRUCTION_LENGTH, false}) == Reach::Page::unusable) break;
    const Copy& copy = Copy::of(address, cost_ns);
    if (!copy.can_run(context) || !std::ranges::all_of(copy.memory(), is_harmless)) break;
    copy.run(context, cost_ns);
  }
  return count > 0 ? std::optional(cost_ns) : std::nullopt;
}

}  // namespace rehearse::detail::recorder::guards
