#pragma once

#include <string>

#include "commands/options.h"
#include "record/flight_recorder/hints.h"
#include "report/results.h"

namespace rehearse::detail {

struct DiagnoseOptions {
  Limits limits;
  std::uint32_t threads = core_count();
  DrawOptions draw;
};

// Explains a hang from the Flight Recorder dumps in a folder.
DiagnoseResult diagnose_folder(const std::string& path, const dumps::Hints& hints,
                               const DiagnoseOptions& options);

}  // namespace rehearse::detail
