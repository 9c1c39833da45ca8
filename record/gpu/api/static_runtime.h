#pragma once

#include <string_view>

namespace rehearse::detail::gpu {

// Whether the file that has this code has a runtime of CUDA's linked into it, whose calls come here.
bool has_redirected_runtime(const void* code);
// The function of such a runtime that has this code and is not replaced. Empty if there is none.
std::string_view unreplaced_function_at(const void* code);

}  // namespace rehearse::detail::gpu
