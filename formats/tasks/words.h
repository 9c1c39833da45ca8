#pragma once

#include <array>
#include <string_view>

// How a `tasks` scenario spells enumerators, in their order. Its reader and its writer share these.
namespace rehearse::detail::tasks {

constexpr std::array<std::string_view, 3> edge_kind_names{"control", "data", "queue"};
constexpr std::array<std::string_view, 4> lane_kind_names{"host", "stream", "queue", "allocator"};
constexpr std::array<std::string_view, 4> traffic_names{"collectives", "messages", "unbatched_messages",
                                                        "first_contact"};
constexpr std::array<std::string_view, 4> input_role_names{"feed", "reader", "variable", "constant"};
constexpr std::array<std::string_view, 4> pass_names{"forward", "backward_input", "backward_weight",
                                                     "update"};
constexpr std::array<std::string_view, 2> severity_names{"error", "warning"};

}  // namespace rehearse::detail::tasks
