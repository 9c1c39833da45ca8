#include "record/mpi/library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "record/process/native.h"

namespace rehearse::detail::mpi_layer {
namespace {

// Every MPI has this function. It is not replaced, and may be called at any time.
constexpr const char* version_function = "PMPI_Get_library_version";

// Of the MPI that the object is or depends on.
void* version_function_in(const char* object) {
  void* handle = dlopen(object, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* found = dlsym(handle, version_function);
  dlclose(handle);
  return found;
}

std::string object_of(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 ? place.dli_fname : "";
}

std::vector<std::string> loaded_objects() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        if (*object->dlpi_name != 0)
          static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

// Open MPI 4 and 5 give their libraries one name, so the loader takes either for ours.
bool is_built_against([[maybe_unused]] void* version_of) {
#ifdef OMPI_MAJOR_VERSION
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  reinterpret_cast<decltype(&PMPI_Get_library_version)>(version_of)(text.data(), &length);
  return std::string_view(text.data()).starts_with("Open MPI v" + std::to_string(OMPI_MAJOR_VERSION) + '.');
#else
  return true;
#endif
}

}  // namespace

void* find_real(const char* name) {
  void* found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) recorder::refuse("the program's MPI has no " + std::string(name));
  return found;
}

void refuse_another_mpi() {
  void* ours = version_function_in(object_of(reinterpret_cast<void*>(&refuse_another_mpi)).c_str());
  for (const std::string& object : loaded_objects()) {
    void* found = version_function_in(object.c_str());
    if (found != nullptr && found != ours) recorder::refuse("another MPI: " + object_of(found));
  }
  if (!is_built_against(ours)) recorder::refuse("another MPI: " + object_of(ours));
}

}  // namespace rehearse::detail::mpi_layer
