#pragma once

#include <span>
#include <string>

#include "plan/finding.h"
#include "report/paint.h"

namespace rehearse::detail {

// The labelled lines of a file, underlined, under an arrow to the first label. Of a long line, such as a row
// of a schedule, only the parts around its labels are shown.
std::string excerpt(std::span<const Label> labels, const Paint& paint);

// The blank margin that lines below the excerpt start with.
std::string margin_of(std::span<const Label> labels);

}  // namespace rehearse::detail
