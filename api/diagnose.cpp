#include "api/diagnose.h"

#include "dumps/diagnose.h"

namespace rehearse::detail {

Result diagnose_folder(const std::string& path, const dumps::Hints& hints, const JobOptions& options) {
  const Limits& limits = options.read.limits;
  return dumps::diagnose(dumps::read_folder(path, limits, options.threads), hints, limits);
}

}  // namespace rehearse::detail
