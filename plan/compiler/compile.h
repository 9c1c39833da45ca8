#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "base/limits.h"
#include "graph/graph.h"
#include "plan/job.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

enum class NamedSchedule : std::uint8_t { gpipe, one_f_one_b, interleaved, zero_bubble };

std::span<const std::string_view> schedule_names();

enum class Execution : std::uint8_t {
  compiled,
  eager,  // Rank 0 dispatches each operation, and waits until it is complete on all its ranks.
};

struct CompileOptions {
  std::uint32_t rank_count = 1;
  Backend backend = Backend::nccl;
  // Of a `Schedule`, only the order of the computations counts. The compiler places the transfers.
  std::variant<NamedSchedule, Schedule> schedule = NamedSchedule::one_f_one_b;
  Client client = Client::multi;
  Execution execution = Execution::compiled;
  SharedSource source;  // The file that the nodes' locations are in, if there is one.
  Limits limits;
};

// Turns a logical graph into a plan of actors for each rank. Throws `InputError` if the graph cannot be
// spread as it asks, or if the options do not fit it. A `Schedule`'s own faults become the job's findings.
Job compile(Graph graph, CompileOptions options);
// The same job, around a plan that was compiled earlier. Throws `InputError` if the plan is not valid.
Job job_of_plan(Plan plan, Graph graph, const CompileOptions& options);

}  // namespace rehearse::detail
