#pragma once

#include <vector>

#include "record/log/mpi/causality.h"

namespace rehearse::detail::call_log::mpi {

// Another answer that a choice could have got.
struct Rival {
  Answer answer;
  bool fails_first = false;         // As in `ForcedPick`.
  StackId partner = none<StackId>;  // Where the message or the request that it finds is made.
};

struct Rivals {
  std::vector<Rival> all;
  bool is_whole = true;  // Otherwise there are too many sets of requests to list.
};

// For a choice that has an answer. An answer is a rival unless it needs something that follows from the one
// that was given. `may_leave` says that the program does not poll here for ever, even if it loops.
Rivals rivals_of(const Execution& execution, const Causality& causality, const Plan& plan,
                 const Choice& choice, bool may_leave);

// All that follows this node may depend on the answer.
Node decision_of(const Execution& execution, const Causality& causality, const Choice& choice);

// For each of the choices, whether it is made in the same way whatever the answer at `decision`.
std::vector<bool> independent_of(Node decision, const Execution& execution, const Causality& causality,
                                 const std::vector<ChoiceId>& choices);

}  // namespace rehearse::detail::call_log::mpi
