#pragma once

#include <string_view>

#include "base/stack.h"

namespace rehearse::detail::call_log {

// For a frame that is not the user's. Python's own library and the core of PyTorch are plumbing.
FrameOwner owner_of_library_file(std::string_view file);
// Whether it stands for the file of compiled code without source lines, as "solver+0x1a2b" does.
bool is_code_address(std::string_view file);
// Whether the function is one that programs call in order to communicate, such as `dist.barrier`.
bool is_call_of_communication(std::string_view file, std::string_view function);

}  // namespace rehearse::detail::call_log
