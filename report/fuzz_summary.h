#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// What a spell of fuzzing has done.
struct FuzzSummary {
  struct Failure {
    std::uint64_t number;
    std::string property;
    std::string message;
    std::string text;  // The simplest case that was found to fail so.
    std::string path;  // Where that was saved, if it could be.
    // The rest is only for a variant of a user's own plan.
    std::vector<std::string> changes;  // How it differs from the file.
    std::optional<CheckResult> result;
    bool refutes_a_proof = false;
    bool needs_another_depth = false;
    std::string command;  // That checks it, if flags can make its changes.
  };

  // Variants that the file's asserts or its reader refused at one place, and one of them.
  struct Refusal {
    std::uint64_t count = 0;
    std::vector<std::string> params;
    std::string message;
  };

  // What became of the variants of a user's own plan that did not fail.
  struct Variants {
    bool are_real = false;  // They were run, and `proved` counts those that passed.
    std::uint64_t proved = 0;
    std::uint64_t undecided = 0;
    std::map<std::pair<std::uint32_t, std::uint32_t>, Refusal> refusals;  // By line and column.
    // What those that were not refused had.
    std::map<std::string, std::set<std::string>> params;
    std::map<std::uint32_t, std::set<std::uint32_t>> depths;  // By line.
    std::uint64_t with_other_costs = 0;
    std::uint64_t with_delays = 0;

    std::uint64_t refused() const;
  };

  std::uint64_t seed = 0;
  std::map<std::string, std::uint64_t> cases;       // By family.
  std::map<std::string, std::uint64_t> properties;  // How often each was put to the test.
  std::optional<Variants> variants;
  std::optional<Failure> failure;

  std::uint64_t runs() const;
  Verdict verdict() const;
};

// Numbers by their size, and then the others.
std::vector<std::string> in_rising_order(const std::set<std::string>& values);

std::string as_text(const FuzzSummary& summary, const Paint& paint);

}  // namespace rehearse::detail
