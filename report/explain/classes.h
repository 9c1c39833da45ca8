#pragma once

#include <string>
#include <vector>

#include "checker/result.h"
#include "plan/cohorts.h"

namespace rehearse::detail {

// What follows "because".
std::string text_of(Obstacle obstacle);
// None unless the result came from classes of ranks.
std::vector<std::string> notes_on_classes(const Result& result);

}  // namespace rehearse::detail
