#pragma once

#include <functional>
#include <set>
#include <vector>

#include "plan/finding.h"
#include "plan/plan.h"
#include "script/interpreter.h"

namespace rehearse::detail::program {

// Holds the buffers that a script's variables reach against a memory limit. A real job could release none of
// those, whenever it uses them, so passing the limit needs no search.
//
// Finding them takes a walk over the variables. So it keeps an upper bound, and walks only when that is past
// the limit.
class HeldMemory final : public script::StatementWatcher {
 public:
  // Appends the buffers that an object keeps alive.
  using BuffersOf = std::function<void(script::Object&, std::vector<BufferId>&)>;

  HeldMemory(const Plan& plan, const script::Interpreter& interpreter, BuffersOf buffers_of,
             std::uint64_t limit)
      : plan_(plan), interpreter_(interpreter), buffers_of_(std::move(buffers_of)), limit_(limit) {}

  void begin_rank(Rank rank);
  void note_free(BufferId buffer) { freed_.insert(buffer); }
  // One for each rank that has passed the limit.
  std::vector<Finding>& findings() { return findings_; }

  void begin() override;
  void end(Location location) override;

 private:
  // What was known as a statement began.
  struct Mark {
    double bound;
    double made;
  };

  void count_new_buffers();
  std::set<BufferId> held_allocations() const;
  void report(const std::set<BufferId>& held, Location location);

  const Plan& plan_;
  const script::Interpreter& interpreter_;
  BuffersOf buffers_of_;
  std::uint64_t limit_;
  std::vector<Finding> findings_;

  // Of the rank that is running. Sizes are reals, since those of buffers that are never made can add up to
  // anything.
  Rank rank_{};
  bool is_past_limit_ = false;
  std::size_t counted_buffers_ = 0;
  double made_ = 0;
  double bound_ = 0;
  std::vector<Mark> marks_;
  std::set<BufferId> freed_;
};

}  // namespace rehearse::detail::program
