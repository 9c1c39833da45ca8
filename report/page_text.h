#pragma once

#include <string_view>

namespace rehearse::detail {

// The files of report/page/, which the build joins, on each side of the place for the data.
extern const std::string_view page_before_data;
extern const std::string_view page_after_data;

}  // namespace rehearse::detail
