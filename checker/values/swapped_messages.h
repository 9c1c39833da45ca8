#pragma once

#include <functional>
#include <optional>

#include "checker/order/history.h"
#include "plan/causes/values.h"

namespace rehearse::detail {

// `receive` got its partner's message, where it needed that of `wanted`, if any send on the link has it.
struct Swap {
  PartyId receive;
  PartyId wanted = none<PartyId>;
  causes::WrongMessage::Content expected;
  causes::WrongMessage::Content got;
};

// The first message whose two ends the format gives different meanings.
std::optional<Swap> swap_by_meaning(const History& history);

// The first send on the link of `receive` for which `is_wanted` holds, or none.
PartyId find_send(const History& history, PartyId receive, const std::function<bool(PartyId)>& is_wanted);

causes::WrongMessage cause_of(const History& history, const Swap& swap);

}  // namespace rehearse::detail
