#pragma once

#include "formats/models/model.h"

namespace rehearse::detail {

// Gives a binary model text for findings to quote, by adding one line for each node as it is read.
class Listing {
 public:
  // "outputs = Op(inputs)  # name"
  Location add(const model::Node& node);

  SharedSource finish(const std::string& path) &&;

 private:
  std::string text_;
  std::uint32_t lines_ = 0;
};

}  // namespace rehearse::detail
