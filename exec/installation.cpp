#include "exec/installation.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"

namespace rehearse::detail {

std::string own_program_path() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) throw MachineError("cannot find this program through /proc/self/exe: " + error.message());
  return path;
}

std::string mpi_module_path() {
  constexpr std::string_view name = "rehearse_mpi.so";
  const std::filesystem::path beside = std::filesystem::path(own_program_path()).parent_path();
  const std::filesystem::path installed = beside.parent_path() / "lib/rehearse";
  for (const std::filesystem::path& folder : {beside, installed, std::filesystem::path(REHEARSE_BUILD_DIR)}) {
    if (access((folder / name).c_str(), F_OK) == 0) return folder / name;
  }
  throw MachineError(
      fmt::format("a real run needs {}, which is in neither {} nor {}; install Open MPI and build again",
                  name, beside.string(), installed.string()));
}

std::string mpirun_path() { return access(REHEARSE_MPIEXEC, X_OK) == 0 ? REHEARSE_MPIEXEC : "mpirun"; }

std::unique_ptr<Mail> open_mail() {
  // Global, because Open MPI's plugins look for its symbols there. It is never unloaded.
  void* module = dlopen(mpi_module_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module ? dlsym(module, "rehearse_open_mail") : nullptr;
  if (!entry) throw MachineError(fmt::format("cannot load MPI: {}", dlerror()));
  return std::unique_ptr<Mail>(reinterpret_cast<decltype(&rehearse_open_mail)>(entry)());
}

}  // namespace rehearse::detail
