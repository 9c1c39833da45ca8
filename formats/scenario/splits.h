#pragma once

#include <cstdint>
#include <vector>

#include "script/call.h"

namespace rehearse::detail {

// The splits of an all-to-all's input and then of its output, from two lists with a count for each member.
std::vector<std::int64_t> splits_at(const script::Call& call, std::size_t input_parameter,
                                    std::size_t output_parameter, std::size_t members);

}  // namespace rehearse::detail
