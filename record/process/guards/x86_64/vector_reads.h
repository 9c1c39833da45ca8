#pragma once

#include "record/process/guards/x86_64/decoding.h"

// Tells a vector load whose bytes are all used from one that may take in a neighbour's by the way.
namespace rehearse::detail::recorder::guards {

// Call it once, outside any handler.
void find_string_functions();

// Whether it is a vector load of the C library's or the loader's, as in `strlen`. `memcpy` keeps to its
// bounds.
bool is_in_string_function(const Decoded& load);
// Whether such a load begins at one of the pointers that its function was given.
bool reads_first_byte_of_argument(const Decoded& load);

// A compiler loads `a[2 * i]` as whole vectors, and then picks the lanes that it wants.
bool may_discard_lanes(const Decoded& load);

}  // namespace rehearse::detail::recorder::guards
