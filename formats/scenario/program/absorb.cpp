#include <algorithm>

#include "base/parallel.h"
#include "formats/scenario/program/host.h"
#include "plan/renumbering.h"

namespace rehearse::detail::program {

// Entries are taken over in the order of their ids, which is that of their first use. So they get the ids
// that they would have got if this host had run the ranks.
void Host::absorb(Host&& later, IdRange<Rank> ranks) {
  const std::uint64_t tasks = later.task_count();
  Plan other = std::move(later.plan_).finish();
  Renumbering ids;
  for (const std::string& name : other.names) ids.names.add(plan_.name(name));
  for (const TensorType& type : other.types) ids.types.add(plan_.type(type));
  for (const Channel& channel : other.channels) ids.channels.add(plan_.channel(channel));
  for (Input& input : other.inputs) {
    input.name = ids.names[input.name];
    ids.inputs.add(plan_.input(input));
  }
  for (Kernel& kernel : other.kernels) {
    renumber(kernel, ids);
    ids.kernels.add(plan_.kernel(kernel));
  }

  Table<SiteId, Memo*> own_memos(other.sites.size());
  for (std::size_t call = 0; call < memos_.size(); ++call) {
    if (later.memos_[call].site != none<SiteId>) own_memos[later.memos_[call].site] = &memos_[call];
  }
  for (const SiteId id : other.sites.ids()) {
    Site site = other.sites[id];
    if (site.variable != none<NameId>) site.variable = ids.names[site.variable];
    if (own_memos[id]->site == none<SiteId>) own_memos[id]->site = plan_.site(site);
    ids.sites.add(own_memos[id]->site);
  }
  for (const auto& [misuse, own] : later.misuses_) {
    const SiteId second_wait =
        misuse.second_wait == none<SiteId> ? none<SiteId> : ids.sites[misuse.second_wait];
    std::ranges::copy(own, std::back_inserter(misuses_[{misuse.form, ids.sites[misuse.call], second_wait}]));
  }
  if (held_memory_)
    std::ranges::move(later.held_memory_->findings(), std::back_inserter(held_memory_->findings()));
  in_stretches(ranks, tasks, [&](IdRange<Rank> stretch) {
    for (const Rank rank : stretch) {
      renumber(other.ranks[rank], ids);
      plan_[rank] = std::move(other.ranks[rank]);
    }
  });
}

}  // namespace rehearse::detail::program
