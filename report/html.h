#pragma once

#include <string>

#include "checker/result.h"

namespace rehearse::detail {

// A page draws no more tasks than this.
constexpr std::size_t most_spans_on_a_page = 250'000;

// One page that needs no other file. The result must have a timeline.
std::string as_html(const Result& result, const std::string& title);

}  // namespace rehearse::detail
