#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/job.h"

namespace rehearse::detail {

// A fault as a user writes it, in a file or on the command line.
struct WrittenFault {
  struct Word {
    std::string text;
    Place place;
  };
  struct Entry {
    Word key;
    Word value;
  };

  Word type;
  std::vector<Entry> entries;
  std::string flag;  // Begins each error about a fault that has no place in a file.
};

// From the values of `--fault`, such as `stall:rank=1,line=7,delay=20`. The value `none` stands for no fault.
std::vector<WrittenFault> faults_from_flags(std::span<const std::string> values);

// Gives the faults to every job of the scenario. A malformed fault throws `InputError` here, and one that
// names a rank or a task which the plan lacks throws when the job is lowered.
void add_faults(Scenario& scenario, std::span<const WrittenFault> faults);

}  // namespace rehearse::detail
