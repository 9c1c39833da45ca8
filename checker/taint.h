#pragma once

#include <map>
#include <set>
#include <utility>

#include "runtime/pairing.h"

namespace rehearse::detail {

// What earlier findings have left undefined. Later checkers keep quiet about it, so that a report names the
// first cause rather than its victims.
struct Taint {
  std::map<LinkId, MeetingId> links;  // From this meeting on, the link's calls pair wrongly.
  std::set<std::pair<Rank, BufferId>> buffers;

  bool is_empty() const { return links.empty() && buffers.empty(); }
  bool covers(const Pairing& pairing, MeetingId meeting) const {
    const auto first = links.find(pairing.link_of(meeting));
    return first != links.end() && meeting >= first->second;
  }
};

}  // namespace rehearse::detail
