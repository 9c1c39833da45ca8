#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/causes/hang.h"
#include "plan/causes/mismatch.h"

// What the Flight Recorder dumps of a real job show.
namespace rehearse::detail::causes {

struct StackFrame {
  std::string file;
  std::string function;
  std::uint32_t line = 0;
};

struct LoggedMention {
  Mention mention;                // Its label is the call's name in the log.
  std::string group_description;  // Empty if the job gave none.
  std::vector<StackFrame> stack;  // Innermost first. Only pickles have it.
};

struct RanksAtCall {
  LoggedMention call;  // That of one of them.
  std::vector<Rank> ranks;
};

// The members of an all-to-all give more or fewer elements than they take.
struct Imbalance {};

struct LoggedCycle {
  WaitCycle cycle;
  std::vector<Rank> out_of_step;  // Empty if those are just the ranks that the cycle names.
};

// These ranks show a call as open that other members have completed.
struct Stall {
  std::vector<Rank> ranks;
  std::vector<LoggedMention> first_calls;
};

// Others wait for these ranks, which have no call open or left no dump.
struct Absence {
  struct Need {
    RanksAtCall waiters;
    std::vector<Rank> absent;
  };

  std::vector<Rank> ranks;
  bool have_dumps = false;
  std::vector<Need> first_needs;
  // Both are of the first rank.
  std::optional<LoggedMention> last_call;
  bool may_be_in_unlogged_message = false;
};

// A call that every known member has entered does not finish.
struct EndlessCall {
  bool are_members_guessed = false;
};

struct LoggedFault {
  // Ranks that wait behind the fault at the same kind of call.
  struct Crowd {
    RanksAtCall waiters;
    bool is_one_call = true;
  };

  std::variant<DifferingCalls, Imbalance, LoggedCycle, Stall, Absence, EndlessCall> what;
  std::vector<RanksAtCall> stops;  // The calls that a report points at, of which there is at least one.
  std::vector<Crowd> crowds;       // The first few.
  std::vector<Rank> other_victims;
};

}  // namespace rehearse::detail::causes
