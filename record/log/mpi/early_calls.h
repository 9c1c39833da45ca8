#pragma once

#include <vector>

#include "record/log/mpi/causality.h"

namespace rehearse::detail::call_log::mpi {

// The sends that must be buffered, and the members that must leave a collective early, for the choices to
// come out as they did.
//
// With its choices fixed, an execution may stop under `unbuffered` although a real run would only choose
// otherwise. That is no hang. Any hang with these choices has then got past that one, so all that its answer
// needs has happened, by buffering if need be. With just these calls buffered, the plan hangs exactly if some
// mixture of buffered and unbuffered calls makes these choices and hangs.
std::vector<CallId> find_early_calls(const Execution& execution, const Causality& causality);

}  // namespace rehearse::detail::call_log::mpi
