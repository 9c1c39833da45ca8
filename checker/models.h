#pragma once

#include <vector>

#include "plan/finding.h"

namespace rehearse::detail {

// A model, and how grave a finding under it is.
struct Assumption {
  Model model;
  Severity gravity = Severity::error;
};

// The models named in `assume`, as errors. Else all that apply as errors if `strict`, or the usual ones.
// Throws `InputError` for a named model that the backend does not have.
std::vector<Assumption> assumptions_for(Backend backend, std::vector<Model> assume, bool strict,
                                        bool is_connected = true);

}  // namespace rehearse::detail
