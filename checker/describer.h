#pragma once

#include "plan/causes/mention.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// Copies out of a plan what a report needs in order to name its parts.
class Describer {
 public:
  explicit Describer(const PreparedPlan& prepared) : prepared_(prepared), plan_(prepared.plan) {}

  TaskName name(ActId act) const;
  TaskName name(PartyId party) const;
  Mention mention(ActId act) const;
  Mention mention(PartyId party) const;
  LaneName lane(ActId act) const;
  LaneName lane(Rank rank, LaneId id) const;
  BufferName buffer(Rank rank, BufferId buffer) const;
  // For a buffer that has one.
  Meaning meaning(const Buffer& buffer) const;

  // True where the format names its tasks, as a schedule does. Advice about script calls does not fit there.
  bool is_labelled(SiteId site) const { return plan_.sites[site].label != none<NameId>; }

 private:
  TaskName name(const Kernel& kernel) const;
  TaskName labelled(TaskName task, SiteId site) const;
  Mention placed(TaskName task, ActId act, SiteId site) const;

  const PreparedPlan& prepared_;
  const Plan& plan_;
};

}  // namespace rehearse::detail
