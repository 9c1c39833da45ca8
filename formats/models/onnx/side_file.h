#pragma once

#include <cstdint>
#include <string>

namespace rehearse::detail {

// Where a tensor's elements lie, if they are outside the model's own file.
struct SideFile {
  std::string location;  // Relative to the model's folder.
  std::uint64_t offset = 0;
};

// Throws unless the file has these bytes, and lies in the model's folder once links are followed.
std::string read_side_file(const std::string& model_path, const SideFile& file, std::uint64_t length);

}  // namespace rehearse::detail
