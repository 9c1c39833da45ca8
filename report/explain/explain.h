#pragma once

#include <string>
#include <vector>

#include "checker/result.h"

namespace rehearse::detail {

// All that a report says about a finding, but for the models that show it.
Explanation explain(const Finding& finding, Dialect dialect = Dialect::script);

// The same finding with its words as its cause, which is how files store one.
Finding stated(Finding finding);

// What the verdict covers, and whether values were checked, in plain words.
std::string meaning_of_verdict(const Result& result);

// Its gaps, its remarks and then the command's own notes.
std::vector<std::string> notes_of(const Result& result);

}  // namespace rehearse::detail
