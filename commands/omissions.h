#pragma once

#include "checker/result.h"

namespace rehearse::detail {

// Says what the job is known to leave out, and takes back the proof, which covers only the rest.
inline void note_omissions(const Job& job, Result& result) {
  result.notes.insert(result.notes.end(), job.omissions.begin(), job.omissions.end());
  if (!job.omissions.empty() && result.verdict == Verdict::proved) conclude(result, Verdict::inconclusive);
  if (!job.plan.recording || job.plan.recording->race_omissions.empty() ||
      result.verdict == Verdict::violated)
    return;
  const std::vector<std::string>& omissions = job.plan.recording->race_omissions;
  result.notes.insert(result.notes.end(), omissions.begin(), omissions.end());
  result.verdict = Verdict::inconclusive;
  result.checked.properties[Kind::race] = Coverage::sampled;
}

}  // namespace rehearse::detail
