#pragma once

#include <functional>
#include <map>
#include <string>

namespace rehearse::detail {

class Tensor;

// Reads the tensors that the user feeds. Only a model asks for them while it is read, because its shapes may
// depend on them. It may be empty, and must not be kept.
using FeedSource = std::function<std::map<std::string, Tensor, std::less<>>()>;

}  // namespace rehearse::detail
