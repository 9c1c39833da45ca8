#include "record/log/frames.h"

#include <algorithm>
#include <array>

namespace rehearse::detail::call_log {
namespace {

constexpr std::string_view c10d_file = "distributed/distributed_c10d.py";

// The rest of the path, if the file is PyTorch's.
std::optional<std::string_view> within_torch(std::string_view file) {
  constexpr std::string_view folder = "/torch/";
  if (file.starts_with(folder.substr(1))) return file.substr(folder.size() - 1);
  const std::size_t at = file.find(std::string("-packages").append(folder));
  const std::size_t begin = file.find(folder, at == std::string_view::npos ? 0 : at);
  const bool is_another_package =
      at == std::string_view::npos && file.find("-packages/") != std::string_view::npos;
  if (begin == std::string_view::npos || is_another_package) return std::nullopt;
  return file.substr(begin + folder.size());
}

}  // namespace

FrameOwner owner_of_library_file(std::string_view file) {
  constexpr std::array<std::string_view, 2> frameworks{"distributed/", "nn/parallel/"};
  constexpr std::array<std::string_view, 3> plain_calls{c10d_file, "distributed/c10d_logger.py",
                                                        "distributed/_functional_collectives.py"};
  if (const std::optional<std::string_view> path = within_torch(file)) {
    const auto begins_it = [&](std::string_view start) { return path->starts_with(start); };
    const bool decides =
        std::ranges::any_of(frameworks, begins_it) && std::ranges::none_of(plain_calls, begins_it);
    return decides ? FrameOwner::library : FrameOwner::plumbing;
  }
  const bool is_pythons = file.find("/lib/python3") != std::string_view::npos &&
                          file.find("-packages/") == std::string_view::npos;
  return is_pythons || file.ends_with("/typing_extensions.py") || file.empty() || file.starts_with('<')
             ? FrameOwner::plumbing
             : FrameOwner::library;
}

bool is_code_address(std::string_view file) {
  constexpr std::string_view mark = "+0x";
  const std::size_t at = file.rfind(mark);
  return at != std::string_view::npos &&
         file.find_first_not_of("0123456789abcdef", at + mark.size()) == std::string_view::npos;
}

bool is_call_of_communication(std::string_view file, std::string_view function) {
  return file.ends_with(c10d_file) && !function.starts_with('_') && !function.starts_with('<');
}

}  // namespace rehearse::detail::call_log
