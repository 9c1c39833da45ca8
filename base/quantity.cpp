#include "base/quantity.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <vector>

namespace rehearse::detail {
namespace {

struct QuantityUnit {
  std::string name;
  double size;
};

struct QuantityUnits {
  std::vector<QuantityUnit> written;  // Ascending.
  std::vector<QuantityUnit> only_read;
};

QuantityUnits units_of_bytes(const std::string& suffix) {
  QuantityUnits units{{{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}},
                      {{"KB", 1e3}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}}};
  for (QuantityUnit& unit : units.written) unit.name += suffix;
  for (QuantityUnit& unit : units.only_read) unit.name += suffix;
  return units;
}

QuantityUnits reading_also(QuantityUnits units, std::initializer_list<QuantityUnit> more) {
  units.only_read.insert(units.only_read.end(), more);
  return units;
}

QuantityUnits units_of(Quantity quantity) {
  if (quantity == Quantity::time)
    return {{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}, {{"\u00b5s", 1e-6}, {"\u03bcs", 1e-6}}};
  if (quantity == Quantity::wait)
    return reading_also(units_of(Quantity::time), {{"m", 60}, {"min", 60}, {"h", 3600}});
  if (quantity == Quantity::size) return reading_also(units_of_bytes(""), {{"", 1}});
  if (quantity == Quantity::bandwidth) {
    return reading_also(units_of_bytes("/s"), {{"Mbit/s", 1e6 / 8},
                                               {"Gbit/s", 1e9 / 8},
                                               {"Gb/s", 1e9 / 8},
                                               {"Tbit/s", 1e12 / 8},
                                               {"Mbps", 1e6 / 8},
                                               {"Gbps", 1e9 / 8},
                                               {"Tbps", 1e12 / 8}});
  }
  return {{{"FLOP/s", 1},
           {"kFLOP/s", 1e3},
           {"MFLOP/s", 1e6},
           {"GFLOP/s", 1e9},
           {"TFLOP/s", 1e12},
           {"PFLOP/s", 1e15}},
          {{"GFLOPS", 1e9}, {"TFLOPS", 1e12}, {"PFLOPS", 1e15}}};
}

}  // namespace

std::optional<double> quantity_in(std::string_view text, Quantity quantity) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || std::signbit(number)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  // A figure that is copied from a data sheet may have a no-break space before its unit.
  for (const std::string_view space : {" ", "\u00a0", "\u202f"}) {
    while (text.starts_with(space)) text.remove_prefix(space.size());
  }
  if (text.empty() && number == 0) return 0;
  const QuantityUnits units = units_of(quantity);
  for (const auto* list : {&units.written, &units.only_read}) {
    for (const auto& [name, size] : *list) {
      if (name == text && std::isfinite(number * size)) return number * size;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> bytes_in(std::string_view text) {
  const std::optional<double> bytes = quantity_in(text, Quantity::size);
  if (!bytes || *bytes > 0x1p53) return std::nullopt;
  return static_cast<std::uint64_t>(*bytes);
}

std::string quantity_text(double value, Quantity quantity, int digits) {
  if (value == 0) return "0";
  // Rounded first, so that 999.99 us becomes 1 ms.
  const std::string rounded = fmt::format("{:.{}g}", value, digits);
  std::from_chars(rounded.data(), rounded.data() + rounded.size(), value);
  const QuantityUnits units = units_of(quantity);
  QuantityUnit best = units.written.front();
  for (const QuantityUnit& unit : units.written) best = unit.size <= value ? unit : best;
  return fmt::format("{:.10g} {}", value / best.size, best.name);
}

}  // namespace rehearse::detail
