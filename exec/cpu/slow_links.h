#pragma once

#include <memory>

#include "exec/clock.h"
#include "exec/transport.h"
#include "runtime/delays.h"

namespace rehearse::detail {

// A transport that holds each send and each contribution for its link's delay, in units of `unit`, before it
// hands it to `real`. The plan must outlive it.
std::shared_ptr<Transport> with_slow_links(std::shared_ptr<Transport> real, const Plan& plan, Delays delays,
                                           Seconds unit);

}  // namespace rehearse::detail
