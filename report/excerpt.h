#pragma once

#include <span>
#include <string>

#include "plan/finding.h"
#include "report/paint.h"

namespace rehearse::detail {

// Columns from `first` up to, but without, `last`.
struct Columns {
  std::uint32_t first;
  std::uint32_t last;
};

// Escaped, and with a space for each tab.
std::string shown_text(std::string_view line, Columns columns);

// The labelled lines of a file, underlined, under an arrow to the first label. Of a long line, such as a row
// of a schedule, only the parts around its labels are shown.
std::string excerpt(std::span<const Label> labels, const Paint& paint);

// The blank margin that lines below the excerpt start with.
std::string margin_of(std::span<const Label> labels);

}  // namespace rehearse::detail
