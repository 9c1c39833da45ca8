#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/stack.h"

namespace rehearse::detail::call_log {

// Where in a program an instruction is.
struct CodePlace {
  std::string file;  // Without a line it is an address, such as "solver+0x1a2b".
  std::uint32_t line = 0;
  std::string function;
  FrameOwner owner = FrameOwner::plumbing;
  // nvcc turns a kernel's launch into a call of a function that seems to be at the kernel's definition, and
  // that calls this one.
  std::string launch_stub;
};

// Reads programs and their sources. What it has found is kept for the next one in this process, unless the
// file has changed by then. Only one exists at a time, and another waits for it.
class CodePlaces {
 public:
  CodePlaces();

  const CodePlace& at(const std::string& object, std::uint64_t address);
  // Empty if there is no such line.
  std::string_view text_of_line(const std::string& file, std::uint32_t line);
  // Relative to the working folder, if it lies in that.
  std::string_view shown(std::string_view path) const;

 private:
  std::unique_lock<std::mutex> lock_;
  std::string folder_;
};

}  // namespace rehearse::detail::call_log
