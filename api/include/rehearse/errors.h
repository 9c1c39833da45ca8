#pragma once

#include <stdexcept>

// A fault in the job under test is never an exception. It is a finding in a `Result`.
namespace rehearse {

// A bad argument or file. `what()` is `file:line:column: cause`, as far as those are known.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This machine cannot do what was asked, as when it has no MPI.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace rehearse
