#pragma once

#include <functional>
#include <optional>

#include "checker/result.h"
#include "plan/cohorts.h"

namespace rehearse::detail {

// Decides whether a job is judged by classes of ranks, or with each rank's own tasks.
class Folding {
 public:
  // It folds the job, if that can be done and the job is not small.
  Folding(const Scenario& scenario, const Limits& limits);

  // Null unless classes are to be tried.
  const FoldedJob* job() const { return folded_ ? &*folded_ : nullptr; }
  // Whether to keep what the classes have shown. A fault of a job of moderate size is shown in full instead,
  // which tells of all its ranks and gives a trace.
  bool settles_for(const Result& result) const;
  bool fits_the_limits() const;

  // From now on the job is to be made in full. It refuses one that is plainly too large, and says why classes
  // do not serve.
  void give_up(Obstacle obstacle);
  // Calls `work`, and says the same if that passes a limit.
  void in_full(const std::function<void()>& work);

 private:
  [[noreturn]] void refuse(const Place& place, const std::string& cause) const;

  const FoldableLowering* lowering_;
  Limits limits_;
  std::optional<FoldedJob> folded_;
  std::optional<Obstacle> obstacle_;
};

}  // namespace rehearse::detail
