#include <set>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {

// An eager rank has a single lane, so the signals need no edges to hold their places.
void dispatch_one_by_one(Draft& draft) {
  for (Operation& operation : draft.operations) {
    std::set<Rank> workers;
    for (const Meeting& meeting : operation.meetings)
      for (const Member member : meeting) workers.insert(member.rank);
    workers.erase(Draft::client);

    draft.turn_to(operation.subject, operation.location);
    const std::uint32_t acts = draft.acts_in(operation.section);
    std::vector<Meeting> orders;
    for (const Rank worker : workers) {
      orders.push_back(draft.signal("dispatch of " + operation.subject, Draft::client, worker, acts));
      operation.meetings.push_back(draft.signal("end of " + operation.subject, worker, Draft::client, acts));
    }
    operation.meetings.insert(operation.meetings.begin(), orders.begin(), orders.end());
  }
}

}  // namespace rehearse::detail::compiler
