#pragma once

#include <cstdint>
#include <vector>

#include "runtime/joins.h"

namespace rehearse::detail {

// The modelled transport: which calls may finish, given those that have started.
class Network {
 public:
  Network(const Pairing& pairing, const Joins& joins, std::size_t act_count);

  // Appends the acts whose last closed join this opens, whether or not they have started.
  void start(ActId act, std::vector<ActId>& released);
  // Takes back the last start.
  void revert_start(ActId act);
  bool lets_finish(ActId act) const { return closed_[act] == 0; }

 private:
  const Pairing* pairing_;
  const Joins* joins_;
  Table<JoinId, std::uint32_t> awaited_;  // Parties that have yet to start.
  Table<ActId, std::uint32_t> closed_;    // Parties that wait for a join that is not open.
};

}  // namespace rehearse::detail
