#include "exec/supervisor/installation.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"

namespace rehearse::detail {

std::string own_program_path() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) throw MachineError("cannot find this program through /proc/self/exe: " + error.message());
  return path;
}

namespace {

// The file that holds this code: the program, or the shared library that a user's program has loaded.
std::filesystem::path own_code_path() {
  Dl_info symbol;
  link_map* file = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_code_path), &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  return file && *file->l_name ? std::filesystem::weakly_canonical(file->l_name).string()
                               : own_program_path();
}

// An installation never looks where it was built, since that folder may be gone and anybody's to make again.
std::filesystem::path installed_or(const char* folder_of_build) {
  const std::filesystem::path installed = own_code_path().parent_path().parent_path() / "lib/rehearse";
  return access(installed.c_str(), F_OK) == 0 ? installed : folder_of_build;
}

std::string module_path(std::string_view name, std::string_view needer, std::string_view remedy) {
  const std::filesystem::path beside = std::filesystem::path(own_program_path()).parent_path();
  const std::filesystem::path home = installed_or(REHEARSE_BUILD_DIR);
  for (const std::filesystem::path& folder : {beside, home}) {
    if (access((folder / name).c_str(), F_OK) == 0) return folder / name;
  }
  throw MachineError(fmt::format("{} needs {}, which is not in {}; install {} and build again", needer, name,
                                 home.string(), remedy));
}

std::uint32_t rank_on_this_machine() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const char* rank = std::getenv(name)) return std::strtoul(rank, nullptr, 10);
  }
  return 0;
}

}  // namespace

std::string mpi_module_path() { return module_path("rehearse_mpi.so", "a real run", "Open MPI"); }

std::string python_folder() { return installed_or(REHEARSE_SOURCE_DIR) / "python"; }

std::string virtual_gpu_folder() {
  return std::filesystem::path(module_path("rehearse_gpu.so", "`capture`", "all of rehearse")).parent_path();
}

std::string layers_folder() { return module_path("layers", "`capture`", "all of rehearse"); }

std::string waiter_path() { return module_path("rehearse_waiter", "`capture`", "all of rehearse"); }

std::string mpirun_path() {
  if (const char* named = std::getenv("REHEARSE_MPIRUN")) return named;
  return access(REHEARSE_MPIEXEC, X_OK) == 0 ? REHEARSE_MPIEXEC : "mpirun";
}

std::unique_ptr<Session> open_session() {
  // Global, because Open MPI's plugins look for its symbols there. It is never unloaded.
  void* module = dlopen(mpi_module_path().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module ? dlsym(module, "rehearse_open_session") : nullptr;
  if (!entry) throw MachineError(fmt::format("cannot load MPI: {}", dlerror()));
  return std::unique_ptr<Session>(reinterpret_cast<decltype(&rehearse_open_session)>(entry)());
}

std::unique_ptr<Accelerator> open_accelerator() {
  const char* named = std::getenv("REHEARSE_CUDA_MODULE");
  const std::string path =
      named ? named : module_path("rehearse_cuda.so", "--device cuda", "the CUDA Toolkit and NCCL");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "rehearse_open_accelerator") : nullptr;
  if (!entry) throw MachineError(fmt::format("cannot load the CUDA back end: {}", dlerror()));
  return std::unique_ptr<Accelerator>(
      reinterpret_cast<decltype(&rehearse_open_accelerator)>(entry)(rank_on_this_machine()));
}

}  // namespace rehearse::detail
