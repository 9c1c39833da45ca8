#pragma once

#include "formats/trace/archive.h"
#include "graph/tensor.h"
#include "plan/job.h"

namespace rehearse::detail {

// How files hold a job. What is read must pass `validate` before it is used.
void fields(Archive& archive, Job& job);
void fields(Archive& archive, Plan& plan);
void fields(Archive& archive, Graph& graph);
void fields(Archive& archive, Tensor& tensor);

}  // namespace rehearse::detail
