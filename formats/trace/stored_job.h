#pragma once

#include "formats/trace/archive.h"
#include "graph/tensor.h"
#include "plan/job.h"

namespace rehearse::detail {

// That of the archives which traces and saved plans are written with.
constexpr std::uint32_t job_version = 4;

// How files hold a job. What is read must pass `validate` before it is used.
void fields(Archive& archive, Job& job);
void fields(Archive& archive, Plan& plan);
void fields(Archive& archive, Graph& graph);
void fields(Archive& archive, Tensor& tensor);

// The parts that every version stores alike.
void fields(Archive& archive, Location& location);
void fields(Archive& archive, TensorType& type);
void fields(Archive& archive, Stretch& stretch);
void fields(Archive& archive, Exchange& exchange);
void fields(Archive& archive, Free& free);
void fields(Archive& archive, Edge& edge);
void fields(Archive& archive, Lane& lane);
void fields(Archive& archive, Kernel& kernel);
void fields(Archive& archive, Site& site);
void fields(Archive& archive, Input& input);
void fields(Archive& archive, Channel& channel);
void fields(Archive& archive, Fault& fault);
void fields(Archive& archive, ReferenceProgram::Output& output);
void fields(Archive& archive, Pick& pick);

}  // namespace rehearse::detail
