#pragma once

#include <cstddef>
#include <string>

#include "report/paint.h"
#include "report/timeline/timeline.h"

namespace rehearse::detail {

// No larger run can fit a terminal.
constexpr std::uint64_t most_acts_in_a_terminal = 4000;

// In lines of at most `width` characters, with the first finding underlined. Where all does not fit, it
// leaves out calls and shortens names. It is empty if that is not enough.
std::string as_text(const Timeline& timeline, std::size_t width, const Paint& paint);

}  // namespace rehearse::detail
