#pragma once

#include <atomic>
#include <optional>

#include "record/mpi/library.h"
#include "record/process/native.h"
#include "record/process/part.h"

// What each replaced function of MPI begins and ends with.
namespace rehearse::detail::mpi_layer {

using namespace call_log;
using recorder::caller;
using recorder::part;

// MPI's error code. Nothing if the arguments are wrong or cannot be followed, so that the real MPI gets them.
using Outcome = std::optional<int>;

// One lock guards all of the layer's state. It is taken only under MPI_THREAD_MULTIPLE, and a thread may take
// it again, since MPI calls the program back.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();
};

// Gives the lock up for as long as it lives, however often the thread has taken it.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  int depth_;
};

bool is_lock_wanted();

// Calls are followed from the end of MPI_Init until the program's last call in MPI_Finalize.
void begin_following(bool has_threads);
void end_following();
// Whether the layer may call MPI on this thread, which waits for something else.
bool may_call_from_outside();

struct Function {
  const char* name;
  TextId text = none<TextId>;
};

class Invocation {
 public:
  explicit Invocation(Function& function);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation();

  bool is_followed() const { return locked_.has_value(); }
  // For the result of a call that was followed.
  int returning(int code) const;

  // The real MPI is about to get the call. What it calls in turn is its own business.
  void pass_on();
  // The same, for a function that has no record.
  void pass_on_as_gap();
  // For the result after `pass_on`. If MPI has found nothing wrong, the log lacks the call.
  int passed(int code) const;

 private:
  friend const char* name_of_call();
  friend TextId text_of_call();

  recorder::Entered entered_;
  Function& function_;
  Invocation* outer_;
  std::uint64_t actions_before_ = caller().actions;
  bool is_passed_on_;
  std::optional<Locked> locked_;
  std::optional<Unlocked> unlocked_;
};

// Of the thread's innermost `Invocation`. The name is null if there is none.
const char* name_of_call();
TextId text_of_call();

inline MpiCall call_record(bool is_blocking) { return {caller().stack, text_of_call(), is_blocking, {}}; }

}  // namespace rehearse::detail::mpi_layer
