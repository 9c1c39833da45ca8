#pragma once

#include "runtime/acts.h"
#include "runtime/joins.h"
#include "runtime/pairing.h"
#include "runtime/wiring.h"

namespace rehearse::detail {

// A whole plan, prepared once for any number of runs under any model. The plan must outlive it.
struct PreparedPlan {
  explicit PreparedPlan(const Plan& whole, std::span<const Match> matches = {});
  PreparedPlan(const PreparedPlan&) = delete;
  PreparedPlan& operator=(const PreparedPlan&) = delete;

  // Whether each call may buffer or not by itself. Where calls compete, all or nothing would miss some hangs.
  bool buffers_at_will(const Joins& joins) const {
    return joins.model() == Model::buffered && (calls_compete || joins.is_at_will());
  }

  const Plan& plan;
  Acts acts;
  Pairing pairing;
  Table<Rank, Wiring> wirings;
  bool calls_compete = false;  // For a lane, on some rank.
};

}  // namespace rehearse::detail
