#pragma once

#include <cstddef>
#include <cstdint>

#include "record/log/records.h"

// The host's ordinary memory enters the log only where a mark names it.
namespace rehearse::detail::recorder {

// Declares an allocation for each stretch of these bytes that has none yet. It needs an `Entered`.
call_log::Operand marked_operand(std::uintptr_t address, std::uint64_t bytes);

bool has_marked_memory();
// The allocator orders a block's next user after its last, so what is freed becomes other memory.
void forget_marked_memory(const void* address, std::size_t bytes);

}  // namespace rehearse::detail::recorder
