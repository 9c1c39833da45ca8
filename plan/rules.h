#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/source.h"

namespace rehearse::detail {

// The library behind a group. Its rules turn the group's calls into tasks, and say which models apply to
// them.
enum class Backend : std::uint8_t { nccl, nccl_lazy, gloo, mpi };

// When a transport lets a started call finish. No library promises one of these, so a plan is checked
// under several.
enum class Model : std::uint8_t { unbuffered, buffered, fused_batches, one_call_at_a_time, first_use };

std::string_view name_of(Backend backend);
std::string_view name_of(Model model);
// Both throw `InputError` at `place`, with the names that exist.
Backend backend_named(std::string_view name, const Place& place = {});
Model model_named(std::string_view name, const Place& place = {});

bool has_streams(Backend backend);
bool applies_to(Model model, Backend backend);

}  // namespace rehearse::detail
