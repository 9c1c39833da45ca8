#pragma once

#include <cstdint>
#include <string_view>

namespace rehearse::detail::dumps {

// What must be equal among the members of a call. The sizes take in the dtype.
enum class Compared : std::uint8_t { nothing, dtype, inputs, outputs };

struct Operation {
  std::string_view name;  // One for all the spellings that pair.
  Compared compared = Compared::nothing;
  bool needs_every_member = false;  // No member can finish it before all have entered it.
};

// From a name as some backend or hook logs it, without the prefix and the peers. Null if it is not known.
const Operation* operation_named(std::string_view logged);

}  // namespace rehearse::detail::dumps
