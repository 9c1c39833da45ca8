#pragma once

#include <string>

#include "plan/finding.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// How findings name the parts of a plan.
class Words {
 public:
  explicit Words(const PreparedPlan& prepared) : prepared_(prepared), plan_(prepared.plan) {}

  // "send to 1", "kernel `F`", "`0SEND_F3`"
  std::string name(ActId act) const;
  std::string name(PartyId party) const;
  // "rank 0's send to 1 (line 7)"
  std::string mention(ActId act) const;
  std::string mention(PartyId party) const;
  // "on stream `main`", "in group `world`", "on the host"
  std::string lane(ActId act) const;
  // "`act_in`", "the buffer made on line 6"
  std::string buffer(Rank rank, BufferId buffer) const;
  // "stage 1's output for micro-batch 2", or nothing if the format does not say.
  static std::string meaning(const Plan& plan, const Buffer& buffer);

  Label label(SiteId site, std::string text) const { return {plan_.place_of(site), std::move(text)}; }
  Label label(ActId id, SiteId site, std::string text) const {
    const Act& act = prepared_.acts[id];
    return {plan_.place_of(site), std::move(text), {act.rank, index(act.task), act.number}};
  }
  Label label(ActId act, std::string text) const {
    return label(act, prepared_.acts.task(act).site, std::move(text));
  }
  Label label(PartyId party, std::string text) const {
    return label(prepared_.pairing.act_of(party), prepared_.pairing.site_of(party), std::move(text));
  }
  // True where the format names its tasks, as a schedule does. Advice about script calls does not fit there.
  bool is_labelled(SiteId site) const { return plan_.sites[site].label != none<NameId>; }

 private:
  std::string name(const Kernel& kernel) const;
  std::string in_group(ChannelId channel) const;
  std::string placed(const std::string& name, ActId act, SiteId site) const;

  const PreparedPlan& prepared_;
  const Plan& plan_;
};

}  // namespace rehearse::detail
