#include "record/process/caller.h"

#include <pthread.h>

#include <array>
#include <string_view>

namespace rehearse::detail::recorder {

bool is_librarys_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::string_view text = name.data();
  return text.starts_with("pt_nccl") || text.find("gloo") != std::string_view::npos;
}

}  // namespace rehearse::detail::recorder
