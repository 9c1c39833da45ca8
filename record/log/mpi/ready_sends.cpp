#include "record/log/mpi/ready_sends.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/place_text.h"
#include "plan/causes/cause.h"
#include "record/log/mpi/causality.h"

namespace rehearse::detail::call_log::mpi {
namespace {

Finding finding_of_unready(const Plan& plan, const Request& send, const Request& receive) {
  const auto site_of = [&](const Request& call) { return plan.ranks[call.rank].tasks[call.task].site; };
  const auto call_text = [&](const Request& call) {
    return fmt::format("rank {}'s {} ({})", index(call.rank), plan.names[plan.sites[site_of(call)].label],
                       line_text(plan.place_of(site_of(call))));
  };
  Explanation text{
      .message = fmt::format("{} may start before {} has", call_text(send), call_text(receive)),
      .labels = {{plan.place_of(site_of(send)), "sends in ready mode"},
                 {plan.place_of(site_of(receive)), "nothing makes this come first"}},
      .reasons = {"a ready send is an error unless its receive has been started; a library may drop the "
                  "message, though most deliver it"},
      .help =
          "start the receive and then tell the sender, by a message or a barrier, or use a standard send"};
  const std::set<Rank> both{send.rank, receive.rank};
  const std::vector<Rank> ranks(both.begin(), both.end());
  return {.kind = Kind::mismatch,
          .cause = because(causes::Stated{std::move(text)}),
          .ranks = ranks,
          .culprits = ranks};
}

}  // namespace

std::vector<Finding> find_unready_sends(const Execution& execution, const Plan& plan) {
  // The log lacks some of what orders threads.
  if (execution.has_threads || std::ranges::none_of(execution.calls, &Request::is_ready)) return {};
  const Causality causality(execution, plan);
  std::vector<Finding> found;
  std::set<std::pair<StackId, StackId>> told;
  for (const CallId call : execution.calls.ids()) {
    const Request& send = execution.calls[call];
    if (!send.is_ready || !send.is_trusted || send.partner == none<CallId>) continue;
    const Request& receive = execution.calls[send.partner];
    const std::pair lines(send.origin.stack, receive.origin.stack);
    const std::array start{causality.start_of(call)};
    if (!receive.is_trusted || receive.is_guessed || told.contains(lines) || !causality.happens(start[0]) ||
        causality.leads_to(causality.start_of(send.partner), start))
      continue;
    told.insert(lines);
    found.push_back(finding_of_unready(plan, send, receive));
  }
  return found;
}

}  // namespace rehearse::detail::call_log::mpi
