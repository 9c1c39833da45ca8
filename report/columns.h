#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rehearse::detail {

using Cells = std::vector<std::string>;

// One line for each row, without its end. `sides` has `<` or `>` for each column: where its cells stand.
std::vector<std::string> in_columns(const std::vector<Cells>& rows, std::string_view sides);

}  // namespace rehearse::detail
