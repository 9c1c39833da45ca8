#pragma once

#include <cstdint>
#include <string_view>

namespace rehearse::detail::recorder {

// A file to which records are appended. Each is there at once, so that it outlives a crash.
class PartFile {
 public:
  enum class Growth : std::uint8_t {
    by_record,  // It costs a system call, but the file's size shows progress.
    by_zeros,   // Records are copied into a shared mapping of the file's end.
  };

  void open(const char* path, Growth growth);
  void close();

  // A reader sees nothing of the record until it sees all.
  void append(std::string_view head, std::string_view rest);
  std::uint64_t size() const { return size_; }

 private:
  void map_room_for(std::uint64_t bytes);

  int file_ = -1;
  Growth growth_ = Growth::by_record;
  std::uint64_t size_ = 0;
  char* window_ = nullptr;
  std::uint64_t window_begin_ = 0;
  std::uint64_t window_end_ = 0;
};

}  // namespace rehearse::detail::recorder
