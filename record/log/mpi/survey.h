#pragma once

#include "record/log/mpi/execution.h"
#include "record/log/reader.h"

namespace rehearse::detail::call_log::mpi {

// Reads the whole log, and matches its messages. Its ids are those that any other reader of the log gives.
Execution survey(LogReader& reader);

}  // namespace rehearse::detail::call_log::mpi
