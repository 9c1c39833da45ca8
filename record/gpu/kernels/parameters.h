#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a kernel's name and code tell of its parameters and its target.
namespace rehearse::detail::gpu {

struct Parameter {
  std::size_t bytes = 0;
  // It points to numbers that are too narrow for an address, or to floating-point ones.
  bool points_to_numbers = false;

  bool operator==(const Parameter&) const = default;
};

// Without its namespace of no name, its template's arguments and its parameters.
std::string plain_name_of(const char* mangled);

// Nothing unless the size of each is known. `fat_binary` has the kernel's code, and may be empty.
std::optional<std::vector<Parameter>> parameters_of(const char* mangled, std::string_view fat_binary);

// One of those that the source was compiled for, as 75 for `compute_75`.
std::optional<int> architecture_of(std::string_view fat_binary);

// The bytes of the fat binary that a program registers, or none if it is of an unknown form.
std::string_view fat_binary_in(const void* wrapper);

}  // namespace rehearse::detail::gpu
