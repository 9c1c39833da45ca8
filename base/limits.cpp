#include "base/limits.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse::detail {

std::string Limit::refusal(std::string_view subject) const {
  return fmt::format("{} is past the limit of {} {}; raise it with {}", subject, with_commas(most), unit,
                     flag);
}

}  // namespace rehearse::detail
