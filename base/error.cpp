#include "base/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace rehearse::detail {
namespace {

std::string with_place(const Place& place, const std::string& cause) {
  if (!place.source) return cause;
  if (place.location.line == 0) return fmt::format("{}: {}", place.source->path(), cause);
  return fmt::format("{}:{}:{}: {}", place.source->path(), place.location.line, place.location.column, cause);
}

}  // namespace

InputError::InputError(const std::string& cause) : InputError(Place{}, cause) {}

InputError::InputError(Place place, const std::string& cause)
    : std::runtime_error(with_place(place, cause)), place_(std::move(place)), cause_(cause) {}

std::size_t position_among(std::span<const std::string_view> names, std::string_view name,
                           std::string_view noun, const Place& place) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  const std::vector<std::string> known(names.begin(), names.end());
  throw InputError(place, fmt::format("unknown {} {}, which must be {}{}", noun, ticked(name),
                                      listed(known, "or"), suggestion(name, names)));
}

void abort_on_bug(const char* condition, const char* file, int line) {
  fmt::print(stderr, "rehearse: internal error at {}:{}: {}\nThis is a bug in rehearse, not in your file.\n",
             file, line, condition);
  std::abort();
}

}  // namespace rehearse::detail
