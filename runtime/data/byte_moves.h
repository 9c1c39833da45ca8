#pragma once

#include "plan/plan.h"

namespace rehearse::detail {

// Such a function takes elements of 16 bits as they are. Any other computes in f32, and rounds its result
// once.
inline bool only_moves_bytes(const Function& function) {
  return std::holds_alternative<Copy>(function) || std::holds_alternative<Concat>(function) ||
         std::holds_alternative<Part>(function);
}

}  // namespace rehearse::detail
