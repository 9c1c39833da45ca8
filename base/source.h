#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace rehearse::detail {

// A stretch of one line. Lines and columns count from 1, and columns count characters, not bytes.
// Line 0 stands for the file as a whole.
struct Location {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t width = 1;

  auto operator<=>(const Location&) const = default;
};

// A user's file as UTF-8 with LF line ends, kept so that reports and traces can quote it.
class Source {
 public:
  Source(std::string path, std::string text);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }
  std::uint32_t line_count() const { return static_cast<std::uint32_t>(line_starts_.size()); }
  // Without its line end, and empty if there is no such line.
  std::string_view line(std::uint32_t number) const;
  Location location_of(std::size_t byte_offset) const;

 private:
  std::string path_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
};

using SharedSource = std::shared_ptr<const Source>;

struct StackTable;  // In base/stack.h.
enum class StackId : std::uint32_t {};

// The frames of a recorded program that led to a place. Other places have no table.
struct Stack {
  std::shared_ptr<const StackTable> table;
  StackId innermost{};
};

// A location together with its file.
struct Place {
  SharedSource source;
  Location location;
  Stack stack = {};
};

}  // namespace rehearse::detail
