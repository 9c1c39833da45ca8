#pragma once

#include <cstdint>

#include "record/process/native.h"
#include "record/process/part.h"

namespace rehearse::detail::gpu {

using namespace recorder;
using recorder::Part;  // Not the part of a tensor, which the enclosing namespace may have.

// What the interpreter that runs the program answers. Ids count from 1, as in the log's bytes.
struct Interpreter {
  std::uint32_t (*stack)() = nullptr;
  bool (*is_polling)() = nullptr;
};

void set_interpreter(const Interpreter& interpreter);

template <IsId Id>
constexpr Id id_from_one(std::uint32_t number) {
  return Id{number - 1};
}

// These two run the interpreter, so the library's lock must not be held. Nor must the lock of PyTorch's
// allocator, which a thread that holds the interpreter may be waiting for.
void look_up_stack();
// Whether the program itself asks if some work is done, and not an allocator or a watchdog.
bool is_programs_poll();

bool holds_interpreter();

// Lets other threads run the interpreter, as they must to compute the kernels that this one waits for.
class InterpreterRelease {
 public:
  InterpreterRelease();
  InterpreterRelease(const InterpreterRelease&) = delete;
  InterpreterRelease& operator=(const InterpreterRelease&) = delete;
  ~InterpreterRelease();

 private:
  void* state_;
};

}  // namespace rehearse::detail::gpu
