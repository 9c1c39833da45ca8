#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/compiler/compile.h"

namespace rehearse::detail {

// A hash of the compiler's sources, which the build makes.
std::string_view compiler_version();

// All that a compiled plan depends on, besides the compiler. It leaves out what is bound to a plan when it is
// loaded: the variables' values, the number of steps, and where each node is written.
struct PlanKey {
  PlanKey(Graph graph, const CompileOptions& options);

  std::string bytes;
  std::vector<Location>
      locations;  // Distinct, in the order of the nodes. A saved site holds a position here.
  SharedSource source;
};

std::string encode_plan_file(const PlanKey& key, Plan plan, std::string_view compiler = compiler_version());
// Throws `InputError`, with a cause such as "it is corrupt", unless the file holds a plan for this very key.
// The plan must still pass `validate`.
Plan decode_plan_file(const PlanKey& key, std::string_view file);

}  // namespace rehearse::detail
