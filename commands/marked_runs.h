#pragma once

#include <cstdint>
#include <optional>

#include "commands/capture_options.h"
#include "record/log/marks/reference.h"

// What `capture` does differently for a runtime that has marks.
namespace rehearse::detail {

// Nothing if the options name none.
std::optional<call_log::marks::Reference> open_reference(const CaptureOptions& capture);

// Adds to the result of one run what its marks were held against.
void describe_marks(const call_log::marks::Marks& marks, Result& result);

// The runs of a program whose threads have marks. Run k has the seed `capture.seed + k`. No answer of MPI's
// is forced, since the threads would not come to the same choices again.
class ThreadSample {
 public:
  explicit ThreadSample(const CaptureOptions& capture);

  std::uint64_t next_seed() const { return first_seed_ + runs_; }
  std::uint64_t runs() const { return runs_; }
  // Whether any run has had such threads.
  bool is_needed() const { return is_needed_; }
  bool wants_more() const { return runs_ < most_runs_ && !has_stopped_; }

  // No run follows one that is final.
  void learn(const call_log::marks::Marks& marks, bool is_final);
  // A sample proves nothing, so at best the verdict is `passed`.
  void describe(Result& result) const;

 private:
  std::uint64_t first_seed_;
  std::uint64_t most_runs_;
  std::uint64_t runs_ = 0;
  bool is_needed_ = false;
  bool is_past_its_turns_ = false;
  bool has_stopped_ = false;
};

}  // namespace rehearse::detail
