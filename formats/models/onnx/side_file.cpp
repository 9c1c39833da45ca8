#include "formats/models/onnx/side_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

// A model comes from strangers, and what it reads ends up in traces and outputs.
std::filesystem::path confined_path(const std::string& model_path, const std::string& location) {
  namespace fs = std::filesystem;
  const fs::path relative = fs::path(location).lexically_normal();
  const auto refuse = [&] {
    throw InputError(fmt::format("its side file {} lies outside the model's folder", ticked(location)));
  };
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos)
    refuse();
  const fs::path folder = fs::canonical(fs::absolute(model_path).parent_path());
  fs::path target = fs::canonical(folder / relative);
  const auto lies_in = [&](const fs::path& root) {
    return std::ranges::mismatch(root, target).in1 == root.end();
  };
  // A download cache links both files into one store, so the folder of the model's real file counts too.
  if (!lies_in(folder) && !lies_in(fs::canonical(model_path).parent_path())) refuse();
  return target;
}

}  // namespace

std::string read_side_file(const std::string& model_path, const SideFile& file, std::uint64_t length) try {
  const std::filesystem::path path = confined_path(model_path, file.location);
  const std::uint64_t size = std::filesystem::file_size(path);  // Throws for a pipe or a device.
  if (file.offset > size || length > size - file.offset)
    throw InputError(fmt::format("it needs {} from offset {} of its side file {}, which has {}",
                                 counted(length, "byte"), with_commas(file.offset), ticked(file.location),
                                 with_commas(size)));
  note_input(path);
  std::string bytes(length, '\0');
  std::ifstream stream(path, std::ios::binary);
  if (!stream.seekg(static_cast<std::streamoff>(file.offset)).read(bytes.data(), std::ssize(bytes)))
    throw InputError(fmt::format("cannot read its side file {}", ticked(file.location)));
  return bytes;
} catch (const std::filesystem::filesystem_error& error) {
  throw InputError(
      fmt::format("cannot read its side file {}: {}", ticked(file.location), error.code().message()));
}

}  // namespace rehearse::detail
