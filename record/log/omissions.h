#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Gathers what a log is known to leave out, and says each thing once, however many ranks it concerns.
class Omissions {
 public:
  explicit Omissions(const Declarations& declared) : declared_(declared) {}

  void add(Rank rank, const Gap& gap);
  void add(Rank rank, const End& end);
  void add_missing_end(Rank rank) { add_for(rank, "left no record of an end"); }
  void add_call(FrameId stack, bool is_on_main_thread);

  std::vector<std::string> sentences(bool is_file_truncated) const;

 private:
  void add_for(Rank rank, std::string predicate);

  const Declarations& declared_;
  bool has_calls_ = false;
  bool were_waits_released_ = false;
  std::string why_stopped_;
  std::string other_threads_;
  std::map<std::string, std::vector<Rank>> ranks_by_predicate_;
};

}  // namespace rehearse::detail::call_log
