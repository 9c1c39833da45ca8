#pragma once

#include <atomic>
#include <cstdint>

// What the launcher and a natively recorded rank share. The launcher preloads the recorder and names a
// folder, which has these files for each rank, such as `3.part`:
//
//   .forcing  The launcher's `Forcing`, if the run is forced.
//   .part     The rank's records. A rank that never calls a replaced function has none.
//   .status   A `Status`, which the rank makes and maps as it opens its part.
//   .stray    A part with a `Gap` alone, from any further process of the rank. It is joined first.
//   .asleep   A part that says where threads sleep. It is joined last, if they still do as the run is stuck.
//   .refusal  Why the rank cannot be recorded.
//   .ending   A part with an `End` alone, from the process that has waited for the rank.
namespace rehearse::detail::recorder {

constexpr const char* folder_variable = "REHEARSE_RECORDING";

constexpr const char* rank_variable = "REHEARSE_RANK";
// If it is set, any debugger may attach, and a rank that fails stays alive.
constexpr const char* hold_variable = "REHEARSE_HOLD";
// Seeds the order in which threads pass their marks.
constexpr const char* thread_seed_variable = "REHEARSE_THREAD_SEED";
// If it is set, the log has the data of each marked feed, fetch and variable.
constexpr const char* keep_parts_variable = "REHEARSE_KEEP_PARTS";

// A part that would grow past this ends with this gap instead.
constexpr std::uint64_t most_part_bytes = std::uint64_t{256} << 20U;
constexpr const char* full_part_gap = "more calls than fit in 256 MiB of a rank's log";

struct Status {
  std::atomic<std::int32_t> process;
  std::atomic<std::uint64_t> progress;  // It grows with each record, and as each `Blocked` ends.
  std::atomic<std::uint32_t> threads;   // That are alive, and the program's own or have made a call.
  std::atomic<std::uint32_t> blocked;   // Those of them that wait, or poll idly.
  std::atomic<bool> has_ended;          // Its part has an `End`.
  std::atomic<bool> is_held;            // It has failed, and waits for a debugger.
  std::atomic<bool> is_full;            // Its part takes no more.
  // The `progress` at which all threads were blocked or waited for each other, or else 0.
  std::atomic<std::uint64_t> asleep_at;
};

}  // namespace rehearse::detail::recorder
