#include "plan/renumbering.h"

namespace rehearse::detail {
namespace {

template <IsId Id>
void replace_id(Id& id, const Table<Id, Id>& ids) {
  if (id != none<Id>) id = ids[id];
}

}  // namespace

void renumber(Kernel& kernel, const Renumbering& ids) {
  if (auto* opaque = std::get_if<Opaque>(&kernel.function)) replace_id(opaque->name, ids.names);
  if (auto* fetch = std::get_if<Fetch>(&kernel.function)) replace_id(fetch->name, ids.names);
  if (auto* feed = std::get_if<Feed>(&kernel.function)) replace_id(feed->input, ids.inputs);
}

void renumber(RankPlan& rank, const Renumbering& ids) {
  for (Task& task : rank.tasks) {
    replace_id(task.site, ids.sites);
    if (auto* compute = std::get_if<Compute>(&task.work)) replace_id(compute->kernel, ids.kernels);
    if (auto* collective = std::get_if<Collective>(&task.work)) replace_id(collective->channel, ids.channels);
  }
  for (Edge& edge : rank.edges) replace_id(edge.site, ids.sites);
  for (Lane& lane : rank.lanes) replace_id(lane.name, ids.names);
  for (Buffer& buffer : rank.buffers) {
    replace_id(buffer.type, ids.types);
    replace_id(buffer.site, ids.sites);
    replace_id(buffer.input, ids.inputs);
    replace_id(buffer.meaning, ids.names);
  }
  for (Message& message : rank.messages) {
    replace_id(message.channel, ids.channels);
    replace_id(message.site, ids.sites);
  }
}

}  // namespace rehearse::detail
