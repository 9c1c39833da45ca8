#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rehearse::detail {

// In seconds, bytes, bytes a second and operations a second. A wait is a time that may also be in minutes or
// hours. A latency may not, since there `5 m` is a slip for `5 ms`.
enum class Quantity : std::uint8_t { time, wait, size, bandwidth, compute_rate };

// "5 us", "25GB/s" or "1.5e12 FLOP/s" as a finite number that is not negative. Only 0 and a size need no
// unit.
std::optional<double> quantity_in(std::string_view text, Quantity quantity);
// "4096", "1.5 MB" or "80GiB" as a whole number of bytes.
std::optional<std::uint64_t> bytes_in(std::string_view text);
// With so many significant digits, in the unit that suits it.
std::string quantity_text(double value, Quantity quantity, int digits);

}  // namespace rehearse::detail
