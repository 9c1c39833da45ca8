#include "record/process/python_stack.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "record/process/part.h"
#include "record/process/rank.h"

namespace rehearse::detail::recorder {

// Python's own functions, as of 3.9. They are null in any other program. Each pointer is to an object.
extern "C" {
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] void Py_DecRef(void* object);
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] int PyGILState_Ensure();
[[gnu::weak]] void PyGILState_Release(int state);
[[gnu::weak]] void* PyThreadState_GetFrame(void* thread);
[[gnu::weak]] void* PyFrame_GetBack(void* frame);
[[gnu::weak]] void* PyFrame_GetCode(void* frame);
[[gnu::weak]] int PyFrame_GetLineNumber(void* frame);
[[gnu::weak]] void* PyObject_GetAttrString(void* object, const char* name);
[[gnu::weak]] void* PyUnicode_EncodeFSDefault(void* text);
[[gnu::weak]] char* PyBytes_AsString(void* bytes);
[[gnu::weak]] void PyErr_Fetch(void** type, void** value, void** traceback);
[[gnu::weak]] void PyErr_Restore(void* type, void* value, void* traceback);
// Since 3.10.
[[gnu::weak]] int PyGC_Disable();
[[gnu::weak]] int PyGC_Enable();
}

namespace {

// Holds the interpreter's lock, and leaves the interpreter as it was. No collection runs meanwhile, since
// the calls that finalisers make would pass for a library's own.
class InterpreterVisit {
 public:
  InterpreterVisit() { PyErr_Fetch(&type_, &value_, &traceback_); }
  InterpreterVisit(const InterpreterVisit&) = delete;
  InterpreterVisit& operator=(const InterpreterVisit&) = delete;
  ~InterpreterVisit() {
    PyErr_Restore(type_, value_, traceback_);
    if (collects_) PyGC_Enable();
    PyGILState_Release(state_);
  }

 private:
  int state_ = PyGILState_Ensure();
  bool collects_ = PyGC_Disable && PyGC_Disable() != 0;
  void* type_ = nullptr;
  void* value_ = nullptr;
  void* traceback_ = nullptr;
};

std::string text_attribute(void* object, const char* name) {
  void* const value = PyObject_GetAttrString(object, name);
  void* const bytes = value ? PyUnicode_EncodeFSDefault(value) : nullptr;
  std::string text = bytes ? PyBytes_AsString(bytes) : "";
  Py_DecRef(bytes);
  Py_DecRef(value);
  return text;
}

bool is_installed(std::string_view file) {
  const auto has = [&](std::string_view piece) { return file.find(piece) != std::string_view::npos; };
  return has("/site-packages/") || has("/dist-packages/") || has("/lib/python3") || has("/lib64/python3");
}

FrameId declare_python_frame(FrameId outer, void* code, int line) {
  std::string file = text_attribute(code, "co_filename");
  if (file.starts_with("<frozen ")) return outer;
  const bool is_users = !is_installed(file);
  if (!file.starts_with('/') && !file.starts_with('<')) file.insert(0, first_folder());
  return part().declare<FrameId>(Frame{.caller = outer,
                                       .file = part().text(file),
                                       .function = part().text(text_attribute(code, "co_name")),
                                       .line = static_cast<std::uint32_t>(std::max(line, 0)),
                                       .is_users = is_users});
}

class PythonFrames {
 public:
  FrameId declare(void* thread) {
    const InterpreterVisit visit;
    const Writing writing(mutex_);
    lines_.clear();
    for (void* frame = PyThreadState_GetFrame(thread); frame;) {
      lines_.emplace_back(PyFrame_GetCode(frame), PyFrame_GetLineNumber(frame));
      Py_DecRef(std::exchange(frame, PyFrame_GetBack(frame)));
    }
    FrameId stack = none<FrameId>;
    std::ranges::reverse(lines_);
    for (const auto& [code, number] : lines_) {
      const auto [known, is_new] = frames_.try_emplace({stack, code, number});
      // A new one keeps its reference, so that no other code gets its address.
      if (is_new) known->second = declare_python_frame(stack, code, number);
      if (!is_new) Py_DecRef(code);
      stack = known->second;
    }
    return stack;
  }

 private:
  std::mutex mutex_;  // Some builds of Python have no lock of their own.
  std::vector<std::pair<void*, int>> lines_;
  std::map<std::tuple<FrameId, void*, int>, FrameId> frames_;
};

}  // namespace

FrameId python_stack() {
  void* const thread =
      PyThreadState_GetFrame && Py_IsInitialized() != 0 ? PyGILState_GetThisThreadState() : nullptr;
  if (!thread) return none<FrameId>;
  static auto* const frames = new PythonFrames;
  return frames->declare(thread);
}

std::uintptr_t address_in_python() { return reinterpret_cast<std::uintptr_t>(&Py_IsInitialized); }

}  // namespace rehearse::detail::recorder
