#include "commands/program/layers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "exec/supervisor/installation.h"

namespace rehearse::detail {
namespace {

std::filesystem::path real_path_of(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(path, ignored);
}

// The default comes first.
std::vector<Layer> built_layers() {
  std::vector<Layer> layers;
  for (const auto& entry : std::filesystem::directory_iterator(layers_folder())) {
    Layer layer{std::filesystem::path(entry.path()).replace_extension(".so")};
    if (entry.path().extension() != ".mpi" || access(layer.preload.c_str(), R_OK) != 0) continue;
    std::ifstream lines(entry.path());
    std::getline(std::getline(lines, layer.mpi_library), layer.mpiexec);
    layers.push_back(std::move(layer));
  }
  if (layers.empty()) throw MachineError(layers_folder() + " has no recorder; build all of rehearse again");
  std::ranges::sort(layers, {}, [](const Layer& layer) {
    return std::pair(!layer.preload.ends_with("/default.so"), layer.preload);
  });
  return layers;
}

// An upgrade in place changes only the numbers after the first, as in libmpi.so.40.30.4.
std::string without_minor_versions(const std::filesystem::path& library) {
  const std::string path = library;
  const std::size_t major = path.rfind(".so.");
  return major == std::string::npos ? path : path.substr(0, path.find('.', major + 4));
}

Layer with_users_mpirun(Layer layer) {
  if (const char* named = std::getenv("REHEARSE_MPIRUN")) layer.mpiexec = named;
  return layer;
}

}  // namespace

Layer layer_for_mpi(const std::string& name, const std::string& mpi_library) {
  const std::filesystem::path library = real_path_of(mpi_library);
  const std::filesystem::path tools = library.parent_path().parent_path() / "bin";
  const std::vector<Layer> layers = built_layers();
  std::vector<std::string> built;
  for (const Layer& layer : layers) {
    if (without_minor_versions(layer.mpi_library) == without_minor_versions(library))
      return with_users_mpirun(layer);
    if (!layer.mpi_library.empty()) built.push_back(layer.mpi_library);
  }
  // The very same version may be installed elsewhere.
  for (const Layer& layer : layers) {
    if (std::filesystem::path(layer.mpi_library).filename() == library.filename() &&
        access((tools / "mpiexec").c_str(), X_OK) == 0)
      return with_users_mpirun({layer.preload, library, tools / "mpiexec"});
  }
  const bool has_wrapper = access((tools / "mpicc").c_str(), X_OK) == 0;
  throw MachineError(fmt::format(
      "{} uses the MPI in {}, but rehearse was built {}; build it again with -DREHEARSE_MPI_COMPILERS={}",
      name, library.string(), built.empty() ? "without MPI" : "only for " + listed(built),
      has_wrapper ? (tools / "mpicc").string() : "PATH, where that is the path of this MPI's mpicc"));
}

Layer layer_for(const std::string& name, const Executable& program) {
  if (program.mpi_library) return layer_for_mpi(name, *program.mpi_library);
  const std::vector<Layer> layers = built_layers();
  // The Python of a conda environment lies beside that environment's MPI.
  const std::string beside = std::filesystem::path(program.path).replace_filename("mpiexec");
  for (const std::string& mpiexec : {beside, find_in_path("mpiexec").value_or(beside)}) {
    for (const Layer& layer : layers) {
      if (!layer.mpiexec.empty() && real_path_of(layer.mpiexec) == real_path_of(mpiexec))
        return with_users_mpirun(layer);
    }
  }
  return with_users_mpirun(layers[0]);
}

}  // namespace rehearse::detail
