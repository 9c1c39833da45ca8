#pragma once

#include <limits>
#include <map>
#include <tuple>
#include <vector>

#include "plan/finding.h"
#include "plan/plan.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Finds two calls that ranks make in opposite orders, and that pair crosswise because their sizes agree.
//
// That two paired calls come from different lines is no fault. Both ranks must make both calls, equally
// often, and with no optimiser step between them: otherwise they may be two ways to do one thing.
class Swaps {
 public:
  explicit Swaps(const Declarations& declared) : declared_(declared) {}

  void begin_rank(Rank rank) { own_ = {.rank = rank}; }
  void add(const Placement& placement, SiteId site);
  void add(const KernelLaunch& kernel);
  void add(const TensorRole& meaning);
  void add_step() { ++own_.steps; }
  void add(const MessageCall& messages, TaskId task);
  void add(const CollectiveCall& collective, TaskId task);

  std::vector<Finding> findings(const Plan& plan) const;

 private:
  class Search;
  using Address = std::pair<AllocationId, std::uint64_t>;
  // Counts a rank's placements, kernels and calls.
  using Time = std::uint64_t;
  static constexpr Time never = std::numeric_limits<Time>::max();

  struct Tensor {
    std::uint64_t length = 0;
    SiteId site = none<SiteId>;
    Time made = 0;
    Time filled = 0;        // When it last got values that owe nothing to its earlier ones.
    bool is_blank = false;  // It is all zeros, or has never been written.
  };
  // Paired calls that differ in this are a mismatch.
  using Signature = std::tuple<Pattern, Reduction, std::uint32_t, DType, std::uint64_t>;
  struct End {
    Rank rank;
    TaskId task;
    std::uint32_t part;
    Signature signature;
    Time time;
    std::uint64_t steps;
    StringId meaning = none<StringId>;
    StringId variable = none<StringId>;
    Tensor tensor;
    std::uint64_t offset = 0;
    Time remade = never;  // When the tensor's line next made another.
  };
  struct OnRank {
    Rank rank{};
    Time time = 0;
    std::uint64_t steps = 0;
    std::map<Address, Tensor> tensors;
    std::map<Address, StringId> meanings;                 // For the next call.
    std::map<SiteId, std::vector<std::size_t>> unremade;  // Positions in `ends_`.
  };

  Tensor* tensor_at(const Range& range);
  void note_writing(const Operand& operand, bool fills, bool is_zero);
  End end_of(TaskId task, std::uint32_t part, const Signature& signature, const Operand& operand);

  const Declarations& declared_;
  OnRank own_;
  std::vector<End> ends_;
};

}  // namespace rehearse::detail::call_log
