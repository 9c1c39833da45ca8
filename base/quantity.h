#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rehearse::detail {

// In seconds, bytes a second and operations a second.
enum class Quantity : std::uint8_t { time, bandwidth, compute_rate };

// "5 us", "25GB/s" or "1.5e12 FLOP/s" as a finite number that is not negative. Only 0 needs no unit.
std::optional<double> quantity_in(std::string_view text, Quantity quantity);
// With so many significant digits, in the unit that suits it.
std::string quantity_text(double value, Quantity quantity, int digits);

}  // namespace rehearse::detail
