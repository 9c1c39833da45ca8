#include "commands/stored_findings.h"

#include "formats/scenario/tasks/write.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

Job with_stated_findings(Job job) {
  for (Finding& finding : job.findings) finding = stated(std::move(finding));
  return job;
}

}  // namespace

std::string trace_bytes(const Trace& trace) {
  if (trace.job->findings.empty()) return encode_trace(trace);
  Trace worded = trace;
  worded.job = std::make_shared<const Job>(with_stated_findings(*trace.job));
  return encode_trace(worded);
}

std::string tasks_scenario_text(const Job& job, std::span<const Model> assume) {
  if (job.findings.empty()) return as_tasks_scenario(job, assume);
  return as_tasks_scenario(with_stated_findings(job), assume);
}

}  // namespace rehearse::detail
