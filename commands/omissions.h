#pragma once

#include "checker/result.h"

namespace rehearse::detail {

// Says what the job is known to leave out, and takes back the proof, which covers only the rest.
inline void note_omissions(const Job& job, Result& result) {
  result.notes.insert(result.notes.end(), job.omissions.begin(), job.omissions.end());
  if (!job.omissions.empty() && result.verdict == Verdict::proved) conclude(result, Verdict::inconclusive);
}

}  // namespace rehearse::detail
