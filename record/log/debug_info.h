#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace rehearse::detail::call_log {

// What a program or a library says of its own code. Addresses are as the file counts them.
class DebugInfo {
 public:
  struct Line {
    std::string file;
    std::uint32_t number = 0;
    std::string function;
  };

  // A file that cannot be read says nothing.
  explicit DebugInfo(const std::string& path);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // The instruction's own line, and then that of each call through which it was inlined.
  std::vector<Line> lines_at(std::uint64_t address);
  // The linker's name for the function, if the file has kept it.
  std::string symbol_at(std::uint64_t address) const;
  // Whether it is in the few instructions with which a program begins.
  bool is_in_entry(std::uint64_t address) const;

 private:
  struct Contents;

  std::unique_ptr<Contents> contents_;
};

}  // namespace rehearse::detail::call_log
