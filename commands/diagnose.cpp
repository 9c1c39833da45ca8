#include "commands/diagnose.h"

#include "commands/drawing.h"
#include "record/flight_recorder/diagnose.h"

namespace rehearse::detail {

DiagnoseResult diagnose_folder(const std::string& path, const dumps::Hints& hints,
                               const DiagnoseOptions& options) {
  const Limits& limits = options.limits;
  const dumps::Folder folder = dumps::read_folder(path, limits, options.threads);
  DiagnoseResult result{dumps::diagnose(folder, hints, limits)};
  result.timeline = draw_logs(folder, hints, limits, options.draw, result);
  return result;
}

}  // namespace rehearse::detail
