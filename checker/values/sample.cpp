#include "checker/values/sample.h"

#include "checker/values/numbers.h"
#include "sim/tensors.h"

namespace rehearse::detail {

std::optional<Fetches> sample_numbers(const Job& job, const PreparedPlan& prepared, const Run& run,
                                      const Inputs& inputs, const Limit& tensor_bytes, Result& result) {
  if (!tensors_fit(job.plan, tensor_bytes)) {
    result.remarks.emplace_back(remarks::TensorsPastLimit{tensor_bytes});
    Coverage& coverage = result.checked.properties[Kind::wrong_value];
    if (!job.reference.program() && coverage != Coverage::violated) coverage = Coverage::skipped;
    return std::nullopt;
  }
  Fetches fetches = compute_fetches(prepared, run, inputs, tensor_bytes);
  NumberJudge judge(job, inputs, tensor_bytes);
  judge.add(fetches);
  judge.report(result);
  return fetches;
}

}  // namespace rehearse::detail
