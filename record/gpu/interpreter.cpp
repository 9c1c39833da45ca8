#include "record/gpu/interpreter.h"

namespace rehearse::detail::gpu {

// Python's own functions. They are null in any other program.
extern "C" {
[[gnu::weak]] int PyGILState_Check();
[[gnu::weak]] void* PyErr_Occurred();
[[gnu::weak]] void* PyEval_SaveThread();
[[gnu::weak]] void PyEval_RestoreThread(void* state);
}

namespace {

Interpreter the_interpreter;

// A destructor may call CUDA while an exception is on its way.
bool may_run_interpreter() {
  return the_interpreter.stack && part().is_open() && caller().is_logged() &&
         !(holds_interpreter() && PyErr_Occurred());
}

}  // namespace

void set_interpreter(const Interpreter& interpreter) { the_interpreter = interpreter; }

void look_up_stack() {
  if (may_run_interpreter()) caller().stack = id_from_one<FrameId>(the_interpreter.stack());
}

// PyTorch keeps the interpreter during each of its calls that poll.
bool is_programs_poll() {
  return is_recording_natively() ||
         (holds_interpreter() && may_run_interpreter() && the_interpreter.is_polling());
}

// Under a native recording, an interpreter is just part of the program.
bool holds_interpreter() { return !is_recording_natively() && PyGILState_Check && PyGILState_Check() != 0; }

InterpreterRelease::InterpreterRelease() : state_(holds_interpreter() ? PyEval_SaveThread() : nullptr) {}

InterpreterRelease::~InterpreterRelease() {
  if (state_) PyEval_RestoreThread(state_);
}

}  // namespace rehearse::detail::gpu
