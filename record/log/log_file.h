#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.h"
#include "record/log/decode.h"
#include "record/log/encode.h"

// A call log is the line `rehearse calls VERSION RANKS BACKEND` and then blocks, in the order of their ranks.
// A block is its rank and its size in 4 bytes each, a checksum in 8, all little-endian, and then whole
// records. The checksum covers all of the file up to the block's end.
namespace rehearse::detail::call_log {

struct Header {
  std::uint32_t ranks = 1;
  Backend backend = Backend::nccl;  // It says whether ranks have streams, so it is NCCL if any group's is.
};

// Whether the stream begins as a call log of any version does.
bool begins_as_log(std::istream& in);

// Calls `visit` with each whole record that a recorder wrote. Throws `InputError` if it is of another
// version.
void read_part(Rank rank, std::istream& part, const std::function<void(const Framed&)>& visit);

class LogWriter {
 public:
  LogWriter(std::ostream& out, const Header& header);

  // Ranks must come in ascending order.
  template <class T>
  void add(Rank rank, const T& record) {
    make_room(rank);
    append_record(block_, record);
  }
  void add_encoded(Rank rank, const Framed& record);
  void finish();

 private:
  void make_room(Rank rank);

  std::ostream& out_;
  std::uint64_t checksum_;
  Rank rank_{};
  std::string block_;
};

// Reads from the beginning, and holds one block at a time. Throws `InputError`, with the path, for a file
// that is damaged or too new.
class BlockReader {
 public:
  BlockReader(std::istream& in, std::string path, const Limits& limits);

  const Header& header() const { return header_; }
  // The records of the next block, if it is this rank's. Ranks must be asked for in ascending order.
  std::optional<std::string_view> next_of(Rank rank);
  // Whether the file has ended within a block, which is then left out.
  bool is_truncated() const { return is_truncated_; }

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  void read_header(const Limits& limits);
  void read_block();

  std::istream& in_;
  std::string path_;
  Header header_;
  std::uint64_t checksum_ = 0;
  std::uint64_t offset_ = 0;
  Rank rank_{};  // Of `block_`, or none after the last.
  std::string block_;
  bool is_block_new_ = false;
  bool is_truncated_ = false;
};

}  // namespace rehearse::detail::call_log
