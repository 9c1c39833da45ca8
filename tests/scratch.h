#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/files.h"

namespace rehearse::detail {

// A folder that lasts as long as one test.
class Scratch {
 public:
  Scratch() : folder_((std::filesystem::temp_directory_path() / "rehearse-test-XXXXXX").string()) {
    ENSURE(mkdtemp(folder_.data()) != nullptr);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  const std::string& folder() const { return folder_; }
  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(path(name), bytes, FileKind::internal);
    return path(name);
  }

 private:
  std::string folder_;
};

// The message of the `InputError` that `action` throws, or "no error".
template <class Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace rehearse::detail
