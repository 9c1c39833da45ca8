#pragma once

#include <cstdint>
#include <optional>

// How much time may go into protecting pages. Costs are counted, not timed, so that a busy machine finds the
// same faults as an idle one.
namespace rehearse::detail::recorder::guards {

// As measured in a virtual machine, where traps are dearest.
constexpr std::int64_t fault_ns = 4'000;
constexpr std::int64_t step_ns = 8'000;
constexpr std::int64_t copied_instruction_ns = 50;
constexpr std::int64_t vector_state_ns = 150;
constexpr std::int64_t translation_ns = 1'000;
constexpr std::int64_t system_call_ns = 700;
constexpr std::int64_t protect_call_ns = 4'000;
constexpr std::int64_t protect_page_ns = 65;
constexpr std::int64_t lookup_ns = 50;
constexpr std::int64_t compared_bytes_per_ns = 4;

// What one watch may cost.
struct Grant {
  std::int64_t credit_ns = 0;   // What is left for its own pages.
  std::int64_t ceiling_ns = 0;  // It also ends when all watches together have spent this.
};

class Budget {
 public:
  // `turns` is how many watches the same call stack has had, and `least_ns` what this one will surely cost.
  std::optional<Grant> grant(std::uint64_t turns, std::int64_t least_ns);
  void spend(std::int64_t ns) { spent_ns_ += ns; }
  bool is_used_up(const Grant& given) const { return given.credit_ns < 0 || spent_ns_ > given.ceiling_ns; }

 private:
  std::int64_t spent_ns_ = 0;
  std::int64_t run_ns_ = 0;  // The process's CPU time, as last read.
  std::uint64_t refusals_ = 0;
};

}  // namespace rehearse::detail::recorder::guards
