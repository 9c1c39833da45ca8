#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/text.h"

namespace rehearse::detail {

// The one way in which text reaches a terminal: escaped, and coloured only on request.
struct Paint {
  bool colour = false;

  std::string plain(std::string_view text) const { return printable(text); }
  std::string bold(std::string_view text) const { return styled("1", text); }
  std::string red(std::string_view text) const { return styled("1;31", text); }
  std::string green(std::string_view text) const { return styled("1;32", text); }
  std::string yellow(std::string_view text) const { return styled("1;33", text); }
  std::string blue(std::string_view text) const { return styled("1;34", text); }
  // Neighbours in a series differ in colour. None is red, which is for faults.
  std::string in_series(std::size_t position, std::string_view text) const {
    constexpr std::array codes{"36", "33", "32", "35", "34"};
    return styled(codes[position % codes.size()], text);
  }

 private:
  std::string styled(std::string_view code, std::string_view text) const {
    return colour ? "\x1b[" + std::string(code) + "m" + printable(text) + "\x1b[0m" : printable(text);
  }
};

}  // namespace rehearse::detail
