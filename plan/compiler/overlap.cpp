// A kernel that reads a call's result holds up the stream until the call ends. So gathers are started ahead
// of their first use, and reductions are waited for only after later work.

#include <algorithm>
#include <map>
#include <set>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {
namespace {

// The calls of one errand that are under way may hold so many times the bytes of the section's largest. That
// hides a large call behind the users of several small ones, and costs little more memory than it needs
// itself.
constexpr std::uint64_t window_in_largest_calls = 2;

// An operation's first calls with what they need, or the rest of it.
struct Half {
  // It goes just before, at or just after an operation's old position.
  enum class Side : std::uint8_t { before, at, after };
  std::pair<std::size_t, Side> place;
  Operation operation;
};

struct Transfer {
  std::size_t position;
  std::uint64_t bytes;
};

// Zero if it has no call.
std::uint64_t bytes_of_largest_call(const Draft& draft, const Operation& operation) {
  std::uint64_t most = 0;
  for (const Meeting& meeting : operation.meetings) {
    const Member member = meeting.back();
    const RankPlan& plan = draft.plan.plan().ranks[member.rank];
    if (!draft.task_of(member).is_call()) continue;
    std::vector<BufferId> buffers = reads_of(plan, draft.task_of(member));
    buffers.push_back(write_of(plan, draft.task_of(member)));
    for (const BufferId buffer : buffers) most = std::max(most, draft.type_of({member.rank, buffer}).bytes());
  }
  return most;
}

// Leaves in `operation` what comes on any rank after its first call.
Operation take_first_calls(const Draft& draft, Operation& operation) {
  Operation first = operation;
  first.meetings.clear();
  std::set<Rank> have_called;
  for (Meeting& meeting : std::exchange(operation.meetings, {})) {
    const bool is_late =
        std::ranges::any_of(meeting, [&](Member member) { return have_called.contains(member.rank); });
    for (const Member member : meeting)
      if (is_late || draft.task_of(member).is_call()) have_called.insert(member.rank);
    (is_late ? operation : first).meetings.push_back(std::move(meeting));
  }
  operation.errand = Errand::other;
  return first;
}

// For each transfer, how many of its neighbours in the list fit in the window with it.
std::vector<std::size_t> reaches_of(const std::vector<Transfer>& transfers) {
  const std::uint64_t window =
      window_in_largest_calls * std::ranges::max(transfers, {}, &Transfer::bytes).bytes;
  std::vector<std::size_t> reaches;
  std::uint64_t bytes = 0;
  for (std::size_t first = 0, end = 0; first < transfers.size(); bytes -= transfers[first++].bytes) {
    while (end < transfers.size() && bytes + transfers[end].bytes <= window) bytes += transfers[end++].bytes;
    reaches.push_back(end - first);
  }
  return reaches;
}

// A call would otherwise start as soon as its queue is free, and all weights would be gathered at once. The
// first gathers of a backward pass wait for its forward pass, whose last weights would else be held with
// them.
void hold_gathers_back(Draft& draft) {
  std::map<std::pair<Rank, Section>, TaskId> last_kernels;
  for (const Operation& operation : draft.operations) {
    for (const Meeting& meeting : operation.meetings) {
      for (const Member member : meeting) {
        const std::pair key(member.rank, operation.section);
        const auto forward =
            last_kernels.find({member.rank, {Section::Part::forward, operation.section.stage}});
        if (operation.section.is_backward() && forward != last_kernels.end())
          last_kernels.try_emplace(key, forward->second);
        if (!draft.task_of(member).is_call()) {
          last_kernels[key] = member.task;
        } else if (operation.errand == Errand::gather && last_kernels.contains(key)) {
          const RankPlan& plan = draft.plan[member.rank];
          const std::vector<BufferId> inputs = reads_of(plan, draft.task_of(member));
          if (std::ranges::count(inputs, write_of(plan, plan.tasks[last_kernels[key]])) == 0)
            draft.connect(member.rank, {last_kernels[key], member.task});
        }
      }
    }
  }
}

}  // namespace

void overlap_calls(Draft& draft) {
  std::vector<Operation>& operations = draft.operations;
  std::map<Section, std::pair<std::size_t, std::size_t>> extents;
  std::map<std::pair<Section, Errand>, std::vector<Transfer>> errands;
  for (std::size_t position = 0; position < operations.size(); ++position) {
    const Operation& operation = operations[position];
    extents.try_emplace(operation.section, position, position).first->second.second = position;
    if (operation.errand == Errand::other) continue;
    if (const std::uint64_t bytes = bytes_of_largest_call(draft, operation); bytes > 0)
      errands[{operation.section, operation.errand}].push_back({position, bytes});
  }

  std::vector<Half> halves(operations.size());
  for (std::size_t position = 0; position < operations.size(); ++position)
    halves[position] = {{position, Half::Side::at}, std::move(operations[position])};
  for (auto& [key, transfers] : errands) {
    const auto [first, last] = extents[key.first];
    const bool gathers = key.second == Errand::gather;
    if (gathers) std::ranges::reverse(transfers);
    const std::vector<std::size_t> reaches = reaches_of(transfers);
    for (std::size_t n = 0; n < transfers.size(); ++n) {
      const std::size_t i = gathers ? transfers.size() - 1 - n : n;
      const std::size_t beyond = i + reaches[i];
      const auto edge = gathers ? std::pair(first, Half::Side::before) : std::pair(last, Half::Side::after);
      Half moved{beyond < transfers.size() ? std::pair(transfers[beyond].position, Half::Side::after) : edge};
      Operation& staying = halves[transfers[i].position].operation;
      moved.operation = take_first_calls(draft, staying);
      if (!gathers) std::swap(moved.operation, staying);
      halves.push_back(std::move(moved));
    }
  }
  std::ranges::stable_sort(halves, {}, &Half::place);
  operations.clear();
  for (Half& half : halves) operations.push_back(std::move(half.operation));
  hold_gathers_back(draft);
}

}  // namespace rehearse::detail::compiler
