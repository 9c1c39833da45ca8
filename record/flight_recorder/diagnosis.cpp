#include "record/flight_recorder/diagnosis.h"

#include <map>

namespace rehearse::detail::dumps {

Likeness likeness_of(const causes::LoggedMention& call) {
  const causes::StackFrame frame = call.stack.empty() ? causes::StackFrame{} : call.stack[0];
  return {call.mention.name.name, call.group_description, frame.file, frame.line};
}

std::vector<Diagnosis> merged(std::vector<Diagnosis> faults) {
  std::map<std::pair<std::size_t, std::multiset<Likeness>>, std::size_t> positions;
  std::vector<Diagnosis> distinct;
  for (Diagnosis& fault : faults) {
    std::multiset<Likeness> calls;
    for (const causes::RanksAtCall& stop : fault.cause.stops) calls.insert(likeness_of(stop.call));
    const auto [entry, is_new] = positions.try_emplace({fault.cause.what.index(), calls}, distinct.size());
    if (is_new) {
      distinct.push_back(std::move(fault));
      continue;
    }
    Diagnosis& first = distinct[entry->second];
    first.ranks.insert(first.ranks.end(), fault.ranks.begin(), fault.ranks.end());
    first.culprits.insert(first.culprits.end(), fault.culprits.begin(), fault.culprits.end());
    first.alike.insert(first.alike.end(), fault.culprits.begin(), fault.culprits.end());
  }
  return distinct;
}

}  // namespace rehearse::detail::dumps
