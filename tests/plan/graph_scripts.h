#pragma once

#include <string>

#include "commands/check.h"
#include "commands/simulate.h"
#include "formats/scenario/scenario.h"
#include "plan/causes/cause.h"
#include "report/explain/explain.h"

namespace rehearse::detail {

// The script begins on line 4 if there is one line of keys.
inline Scenario scenario_of(const std::string& keys, std::string_view script) {
  std::string text = "version: 1\n" + keys + "\ngraph: |\n  ";
  for (const char c : script) text += c == '\n' ? "\n  " : std::string(1, c);
  return read_scenario(std::make_shared<const Source>("test.yaml", text + "\n"), {});
}

inline Job graph_job_of(const std::string& keys, std::string_view script) {
  return scenario_of(keys, script).lower({});
}

// Proofs cover the order and the slices, and the simulated run compares real numbers with the eager ones.
inline std::string faults_of(const Scenario& scenario) {
  for (const bool simulates : {false, true}) {
    const Result result = simulates ? Result(simulate_scenario(scenario, {})) : check_scenario(scenario, {});
    for (const Finding& finding : result.findings)
      if (!cause_if<causes::UnlikeWholeBatch>(finding)) return explain(finding).message;
    if (result.verdict == Verdict::inconclusive) return "inconclusive";
    for (const std::string& note : notes_of(result))
      if (note.find("not proved") != std::string::npos) return note;
  }
  return "";
}

}  // namespace rehearse::detail
