#pragma once

#include <memory>

#include "exec/transport.h"

namespace rehearse::detail {

// Every rank must call it with the same plan.
std::unique_ptr<Transport> connect_over_mpi(const Plan& plan, Rank rank);

}  // namespace rehearse::detail
