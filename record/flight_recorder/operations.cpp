#include "record/flight_recorder/operations.h"

#include <map>

namespace rehearse::detail::dumps {

const Operation* operation_named(std::string_view logged) {
  using enum Compared;
  constexpr Operation all_reduce{"all_reduce", inputs, true};
  constexpr Operation all_gather{"all_gather", inputs, true};
  constexpr Operation uneven_all_gather{"all_gather", outputs, true};
  constexpr Operation reduce_scatter{"reduce_scatter", inputs, true};
  constexpr Operation all_to_all{"all_to_all", dtype, true};
  constexpr Operation barrier{"barrier", nothing, true};
  static const std::map<std::string_view, Operation> known{
      {"all_reduce", all_reduce},
      {"allreduce", all_reduce},
      {"all_gather", all_gather},
      {"_all_gather_base", all_gather},
      {"all_gather_single", all_gather},
      {"all_gather_v", uneven_all_gather},
      {"allgather", uneven_all_gather},
      {"reduce_scatter", reduce_scatter},
      {"_reduce_scatter_base", reduce_scatter},
      {"reduce_scatter_single", reduce_scatter},
      {"reduce_scatter_v", reduce_scatter},
      {"all_to_all", all_to_all},
      {"alltoall", all_to_all},
      {"all_to_all_single", all_to_all},
      {"all_to_all_v_single", all_to_all},
      {"barrier", barrier},
      {"all_reduce_barrier", barrier},
      {"broadcast", {"broadcast", inputs}},
      {"reduce", {"reduce", inputs}},
      {"gather", {"gather", inputs}},
      {"scatter", {"scatter", outputs}},
      {"send", {"send", inputs}},
      {"recv", {"recv", outputs}},
      {"sparse_all_reduce", {"sparse_all_reduce", dtype, true}},
      {"allreduce_coalesced", {"allreduce_coalesced", inputs, true}},
      {"all_gather_into_tensor_coalesced", {"all_gather_into_tensor_coalesced", inputs, true}},
      {"reduce_scatter_tensor_coalesced", {"reduce_scatter_tensor_coalesced", inputs, true}},
      // The parts of an uneven all-gather or reduce-scatter, and the entries that close a batch.
      {"_broadcast_oop", {"_broadcast_oop"}},
      {"_reduce_oop", {"_reduce_oop"}},
      {"coalesced", {"coalesced"}},
      {"ALLGATHER_coalesced", {"ALLGATHER_coalesced"}},
      {"REDUCE_SCATTER_coalesced", {"REDUCE_SCATTER_coalesced"}}};
  const auto found = known.find(logged);
  return found == known.end() ? nullptr : &found->second;
}

}  // namespace rehearse::detail::dumps
