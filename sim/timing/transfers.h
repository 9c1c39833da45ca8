#pragma once

#include <cstdint>
#include <vector>

#include "plan/hardware.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail {

// Times the messages and collectives of one run on a hardware's links. A transfer begins as its join opens.
// Each link serves bytes in the order in which they come, so transfers that share one wait for each other.
class Transfers {
 public:
  Transfers(const Hardware& hardware, const PreparedPlan& prepared, const Joins& joins);

  // Notes that an act has started, which acts must do in the order of time. For each join that this opens, it
  // moves `arrivals` on by the time that the data takes, from `now` at the earliest.
  void start(ActId act, double now, Table<JoinId, double>& arrivals);

 private:
  // When each direction of a link will have served all that it has been given.
  struct Backlog {
    double out = 0;
    double in = 0;
  };

  // These return how long it takes from `now`.
  double carry(MeetingId meeting, double now);
  double carry_message(PartyId party, double now);
  double carry_collective(MeetingId meeting, double now);

  double bytes_of(PartyId party) const;

  const Hardware& hardware_;
  const PreparedPlan& prepared_;
  const Joins& joins_;
  Table<JoinId, std::uint32_t> awaited_;
  Table<Rank, Backlog> devices_;
  std::vector<Backlog> nodes_;
};

}  // namespace rehearse::detail
