#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "exec/clock.h"

namespace rehearse::detail {

// The standard streams of one run's ranks on this machine. They bypass `mpirun`, which could then not be
// killed without losing output.
class RankStreams {
 public:
  // Throws `MachineError`.
  RankStreams(bool has_rank_zero, bool is_silent);
  RankStreams(const RankStreams&) = delete;
  RankStreams& operator=(const RankStreams&) = delete;
  ~RankStreams();

  // It gives all of this process's standard input from the first byte, whatever earlier runs have read.
  std::string input_path() const;
  // A terminal, so that lines are not lost in the buffer of a rank that hangs or dies.
  const std::string& output_path() const { return output_path_; }

  // Passes bytes on in both directions for about this long.
  void pump(Seconds duration);
  // Passes on the last of the output, and returns the end of it all.
  std::string finish();

 private:
  void close_all();
  bool take_output();
  void feed_input();

  bool is_silent_;
  int terminal_ = -1;
  int ranks_side_ = -1;  // While it is open, the terminal does not hang up.
  std::string output_path_;
  std::string tail_;
  std::array<int, 2> input_pipe_{-1, -1};
  std::size_t bytes_fed_ = 0;
};

}  // namespace rehearse::detail
