#pragma once

#include <string>

#include "checker/values/term_store.h"

namespace rehearse::detail {

// A term as a short formula, such as `G(F(x0)) + 2 x1`. What lies deep inside or far along becomes `...`.
std::string text_of(const TermStore& terms, TermId term);
// The same for `count` elements of a sum of addends.
std::string text_of(const TermStore& terms, std::span<const Sums::Addend> addends, std::int64_t count);

}  // namespace rehearse::detail
