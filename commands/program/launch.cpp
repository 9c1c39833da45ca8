#include "commands/program/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/launcher.h"
#include "exec/supervisor/mpi_settings.h"
#include "record/log/decode.h"
#include "record/process/status.h"
#include "record/waiter/waiter.h"

namespace rehearse::detail {
namespace {

constexpr const char* launchers_output = "launcher";

std::string encoding_of(const auto& value) {
  std::string bytes;
  call_log::Encoder{bytes}(value);
  return bytes;
}

std::vector<std::string> variables_of_ranks(const RunFolder& folder, const CaptureOptions& capture,
                                            const ProgramRun& run) {
  constexpr std::uint64_t fewest_gpus = 4;
  std::vector<std::string> variables{
      fmt::format("REHEARSE_GPU_FOLDER={}/messages", folder.path()),
      fmt::format("REHEARSE_GPU_COUNT={}", capture.gpus.value_or(std::max(fewest_gpus, 2 * capture.ranks))),
      fmt::format("REHEARSE_GPU_BYTES={}", capture.gpu_bytes),
      // Open MPI would replace `munmap` behind the recorder's back.
      "OMPI_MCA_memory=^patcher",
      // MPI must not take the virtual GPU for a real one.
      "OMPI_MCA_opal_cuda_support=0", "OMPI_MCA_accelerator=null", "MPIR_CVAR_ENABLE_GPU=0",
      "MPICH_GPU_SUPPORT_ENABLED=0", "UCX_MODULES=^cuda", "HWLOC_COMPONENTS=-gl,-opencl,-cuda,-nvml"};
  // `mpirun` puts its own folders first, and a script would then miss the Python of a virtual environment.
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) variables.push_back(fmt::format("{}={}", name, value));
  }
  if (run.flips_kernel_values) variables.emplace_back("REHEARSE_GPU_FLIPS=1");
  if (run.hold) variables.push_back(fmt::format("{}=1", recorder::hold_variable));
  if (run.thread_seed)
    variables.push_back(fmt::format("{}={}", recorder::thread_seed_variable, *run.thread_seed));
  if (run.keeps_parts) variables.push_back(fmt::format("{}=1", recorder::keep_parts_variable));
  // In a tree, a member would wait for a third that only passes the data on.
  for (const char* collective : {"ibcast", "iallgather", "iscan", "iexscan"}) {
    if (!run.forcings.empty())
      variables.push_back(fmt::format("OMPI_MCA_coll_libnbc_{}_algorithm=1", collective));
  }
  return variables;
}

// LD_PRELOAD cannot hold a path with a space or a colon.
std::string preloadable(const std::string& library, const RunFolder& folder) {
  if (library.find_first_of(" :") == std::string::npos) return library;
  std::string link = folder.path() + "/recorder.so";
  if (link.find_first_of(" :") != std::string::npos)
    throw MachineError(
        fmt::format("cannot preload {}; set TMPDIR to a path without a space or a colon", link));
  std::filesystem::create_symlink(library, link);
  return link;
}

Variables variables_of_mpirun(const RunFolder& folder) {
  constexpr std::array<std::string_view, 9> of_a_rank{
      "OMPI_", "ORTE_", "PRTE_", "PMI", "OPAL_USER", "HYDI_", "HYDRA_", "MPI_LOCAL", "MPIR_CVAR_"};
  const bool is_a_rank = rank_variable() != nullptr;
  Variables variables = own_variables();
  // With these, `mpirun` or its ranks would take themselves for a part of the job around us.
  std::erase_if(variables, [&](const auto& variable) {
    const auto begins = [&](std::string_view start) { return variable.first.starts_with(start); };
    return begins("SLURM_") || (is_a_rank && std::ranges::any_of(of_a_rank, begins));
  });
  // Half of a short run would go on looking for devices, which ranks on one machine do not use.
  variables.merge(Variables{{"HWLOC_PLUGINS_PATH", folder.path() + "/none"},
                            {"HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml,-pci,-linuxio"}});
  variables.merge(local_mpi_settings(folder.ranks(), folder.path()));
  return variables;
}

std::vector<std::string> words_of_mpirun(const Layer& layer, std::uint32_t ranks, const std::string& orders) {
  if (!layer.mpiexec.empty())
    return {layer.mpiexec, "-n", std::to_string(ranks), waiter_path(), "rank", orders};
  if (ranks == 1) return {waiter_path(), "rank", orders};
  throw MachineError("rehearse was built without MPI, so it can start only one rank; give -n 1");
}

}  // namespace

std::string prepare_ranks(const RunFolder& folder, const std::string& program,
                          std::span<const std::string> command, const Layer& layer,
                          const CaptureOptions& capture, const ProgramRun& run) {
  ENSURE(run.forcings.empty() || run.forcings.size() == folder.ranks());
  for (std::uint32_t rank = 0; rank < run.forcings.size(); ++rank)
    folder.write(RunFolder::name_of(rank, "forcing"), encoding_of(run.forcings[rank]));
  std::filesystem::create_directory(folder.path() + "/messages");
  const std::vector<std::string> variables = variables_of_ranks(folder, capture, run);
  const std::string preload = preloadable(layer.preload, folder);
  return encoding_of(waiter::Orders{.folder = folder.path(),
                                    .program = program,
                                    .arguments = {command.begin(), command.end()},
                                    .variables = {variables.begin(), variables.end()},
                                    .preload = preload,
                                    .ranks = folder.ranks(),
                                    .nodes = static_cast<std::uint32_t>(capture.nodes)});
}

StartedRanks::StartedRanks(const RunFolder& folder, std::string_view orders, const Layer& layer,
                           bool is_silent)
    : folder_(folder),
      streams_(true, is_silent),
      process_(words_of_mpirun(layer, folder.ranks(), leave_orders(orders, std::nullopt)),
               variables_of_mpirun(folder), folder.path(), folder.path() + "/" + launchers_output) {}

StartedRanks::StartedRanks(const RunFolder& folder, std::string_view orders, std::uint32_t rank,
                           bool is_silent)
    : folder_(folder),
      streams_(rank == 0, is_silent),
      process_({waiter_path(), "rank", leave_orders(orders, rank)}, own_variables(), folder.path(),
               folder.path() + "/" + launchers_output) {}

std::string StartedRanks::leave_orders(std::string_view orders, std::optional<std::uint32_t> rank) const {
  waiter::Orders whole;
  call_log::Decoder{orders}(whole);
  const std::string input = streams_.input_path();
  whole.input = input;
  whole.output = streams_.output_path();
  whole.rank = rank;
  const std::string name = RunFolder::name_of(rank.value_or(0), "orders");
  folder_.write(name, encoding_of(whole));
  return folder_.path() + "/" + name;
}

bool StartedRanks::wait(Seconds duration) {
  streams_.pump(duration);
  return !process_.status();
}

std::string StartedRanks::stop() {
  process_.kill();
  return streams_.finish();
}

std::string StartedRanks::launchers_words() const {
  constexpr std::size_t most_bytes = 600;
  std::istringstream words(folder_.read(launchers_output));
  std::string said;
  for (std::string word; said.size() < most_bytes && words >> word;) {
    if (!word.starts_with("----")) said += " " + printable(word);
  }
  return said.empty() ? "" : "; it said:" + said;
}

}  // namespace rehearse::detail
