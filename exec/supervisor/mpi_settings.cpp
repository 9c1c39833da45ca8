#include "exec/supervisor/mpi_settings.h"

#include <sched.h>

namespace rehearse::detail {
namespace {

bool has_cores_for(std::uint32_t count) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 &&
         static_cast<std::uint32_t>(CPU_COUNT(&cores)) >= count;
}

}  // namespace

Variables local_mpi_settings(std::uint32_t ranks, const std::string& folder) {
  const char* yields = has_cores_for(ranks) ? "0" : "1";
  return {
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"OMPI_MCA_mpi_yield_when_idle", yields},
      {"MPIR_CVAR_ENABLE_HEAVY_YIELD", yields},
      // Stay on this machine, even inside a cluster's allocation.
      {"OMPI_MCA_ras", "^slurm"},
      {"OMPI_MCA_plm", "isolated"},
      {"OMPI_MCA_oob_tcp_if_include", "lo"},
      // Open MPI 5's launcher refuses loopback where there is any other interface, so it is not held to it.
      {"PRTE_MCA_prte_if_include", ""},
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      {"HYDRA_RMK", "user"},
      {"HYDRA_LAUNCHER", "fork"},
      {"HYDRA_IFACE", "lo"},
      {"UCX_TLS", "self,sm"},
      {"FI_TCP_IFACE", "lo"},
      {"FI_SOCKETS_IFACE", "lo"},
      // Containers often forbid reading another process's memory.
      {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
      // Windows then need the component that works through messages, which Debian leaves out.
      {"OMPI_MCA_osc", "^ucx"},
      {"OMPI_MCA_orte_tmpdir_base", folder},
      {"PRTE_MCA_prte_tmpdir_base", folder},
      {"OMPI_MCA_orte_execute_quiet", "1"},
      {"OPENBLAS_NUM_THREADS", "1"},
      // These probes open X displays and load GPU drivers.
      {"HWLOC_COMPONENTS", "-gl,-opencl"}};
}

}  // namespace rehearse::detail
