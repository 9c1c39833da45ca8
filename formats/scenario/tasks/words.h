#pragma once

#include <array>
#include <string_view>

#include "plan/kernel.h"

// How a `tasks` scenario spells enumerators and alternatives, in their order. Its reader and its writer share
// these.
namespace rehearse::detail::tasks {

constexpr std::array<std::string_view, 3> edge_kind_names{"control", "data", "queue"};
constexpr std::array<std::string_view, 4> lane_kind_names{"host", "stream", "queue", "allocator"};
constexpr std::array<std::string_view, 6> traffic_names{"collectives",   "messages",    "unbatched_messages",
                                                        "first_contact", "group_setup", "first_use"};
constexpr std::array<std::string_view, 4> input_role_names{"feed", "reader", "variable", "constant"};
constexpr std::array<std::string_view, 4> pass_names{"forward", "backward_input", "backward_weight",
                                                     "update"};
constexpr std::array<std::string_view, 2> severity_names{"error", "warning"};
constexpr std::array<std::string_view, 2> client_names{"multi", "single"};
constexpr std::array<std::string_view, 10> function_names{"compute", "add",  "scale", "copy", "concat",
                                                          "part",    "feed", "fetch", "op",   "rearrange"};

// What a kernel costs unless its task says otherwise.
inline double usual_cost(const Function& function) {
  return std::holds_alternative<Opaque>(function) ? 1 : 0;
}

}  // namespace rehearse::detail::tasks
