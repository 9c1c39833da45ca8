#include "formats/models/onnx/listing.h"

#include <fmt/format.h>

#include "base/text.h"

namespace rehearse::detail {

Location Listing::add(const model::Node& node) {
  const auto one_line = [](std::string text) {
    std::ranges::replace_if(
        text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
    return printable(text);
  };
  const std::string left = one_line(fmt::format("{} = ", fmt::join(node.outputs, ", ")));
  const std::string op = one_line(node.op);
  text_ += left + op +
           one_line(fmt::format("({}){}{}", fmt::join(node.inputs, ", "), node.name.empty() ? "" : "  # ",
                                node.name));
  text_ += '\n';
  return {++lines_, static_cast<std::uint32_t>(character_count(left) + 1),
          static_cast<std::uint32_t>(std::max<std::size_t>(character_count(op), 1))};
}

SharedSource Listing::finish(const std::string& path) && {
  return std::make_shared<const Source>(path, std::move(text_));
}

}  // namespace rehearse::detail
