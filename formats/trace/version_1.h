#pragma once

#include "formats/trace/archive.h"
#include "plan/job.h"

namespace rehearse::detail {

// Reads a job as version 1 stored it, into today's forms. Its tasks keep their ids, so its journals and its
// digest still hold, and it gets none of the rules that came later, so its verdict does too.
Job read_job_of_version_1(Archive& archive);

}  // namespace rehearse::detail
