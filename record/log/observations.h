#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "base/source.h"
#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// What the ranks saw of their values and of the program's text. None of it orders anything.
struct Observations {
  // The first arrival of the unwritten memory that one line has made.
  struct Arrival {
    StackId origin;
    StackId stack;
    UnwrittenSink sink;
    std::string name;
    std::vector<Rank> ranks;
  };
  // One value on which a branch was decided.
  struct Reading {
    StackId stack;
    std::uint64_t fingerprint = 0;
    std::uint32_t ways = 1;
  };

  std::vector<Arrival> arrivals;
  std::map<LineId, std::vector<Reading>> readings;     // By their branches, in the order of the log.
  std::map<std::uint64_t, std::vector<Rank>> readers;  // By fingerprint.
  std::map<Rank, std::string> turned_values;
  std::map<LineId, bool> call_sites;  // Whether any rank ran each.
  bool has_gap = false;

  // Ranks come in order.
  void add(const Declarations& declared, Rank rank, const UnwrittenUse& use);
  void add(const Declarations& declared, Rank rank, const Decision& decision);
  void add(const Declarations& declared, const CallSite& site);

  // Names the lines that would make a call, but never ran. Empty if there are none.
  std::string note_on_calls_not_run(const Declarations& declared) const;
};

// A branch that some ranks decided on values that others do not have.
struct OwnBranch {
  struct Value {
    std::uint64_t fingerprint = 0;
    std::uint32_t ways = 1;  // Of changing it.
    Place read;
    std::vector<Rank> ranks;  // That have it.
  };

  Place place;
  std::vector<Value> values;
};

struct Branching {
  std::vector<OwnBranch> own_branches;  // In the order of their files and lines.
  std::map<Rank, std::string> turned_values;
};

// Reads a whole log. `path` is only for messages.
Branching branching_in(std::istream& in, const std::string& path, const Limits& limits);

}  // namespace rehearse::detail::call_log
