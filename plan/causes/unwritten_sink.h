#pragma once

#include <cstdint>

namespace rehearse::detail {

// Where memory that nothing wrote must not arrive. Call logs store these numbers.
enum class UnwrittenSink : std::uint8_t { parameter, gradient, host };

}  // namespace rehearse::detail
