#pragma once

#include "runtime/acts.h"
#include "runtime/pairing.h"
#include "runtime/wiring.h"

namespace rehearse::detail {

// A whole plan, prepared once for any number of runs under any model. The plan must outlive it.
struct Cluster {
  explicit Cluster(const Plan& whole) : plan(whole), acts(whole), pairing(whole, acts) {
    wirings.items.reserve(plan.ranks.size());
    for (const Rank rank : plan.ranks.ids()) wirings.add(Wiring(plan, rank));
  }
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  const Plan& plan;
  Acts acts;
  Pairing pairing;
  Table<Rank, Wiring> wirings;
};

}  // namespace rehearse::detail
