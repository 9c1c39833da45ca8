#pragma once

#include "plan/plan.h"

namespace rehearse::detail {

// The ids that the entries of one plan's shared tables have in another's.
struct Renumbering {
  Table<NameId, NameId> names;
  Table<SiteId, SiteId> sites;
  Table<TypeId, TypeId> types;
  Table<KernelId, KernelId> kernels;
  Table<InputId, InputId> inputs;
  Table<ChannelId, ChannelId> channels;
};

// Both give their argument the other plan's ids.
void renumber(Kernel& kernel, const Renumbering& ids);
void renumber(RankPlan& rank, const Renumbering& ids);

}  // namespace rehearse::detail
