#pragma once

#include <string>

#include "report/results.h"

namespace rehearse::detail {

// A page draws no more tasks than this.
constexpr std::size_t most_spans_on_a_page = 250'000;

// One page that needs no other file. `summary` is the text of the result without its findings.
std::string as_html(const Result& result, const Timeline& whole, const std::string& summary,
                    const std::string& title);

}  // namespace rehearse::detail
