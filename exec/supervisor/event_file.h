#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exec/records.h"

namespace rehearse::detail {

// Keeps the records of a real run in a nameless temporary file, so that memory does not grow with its length.
// Throws `MachineError` if that file cannot be made, written or read. The plan must outlive it.
class EventFile {
 public:
  explicit EventFile(const Plan& plan);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  void add(Rank rank, const Records& records);

  std::uint64_t event_count() const;
  // That the slowest rank took, of those that have ended.
  double seconds() const { return seconds_; }
  // That of the journals, without holding them.
  std::string digest() const;
  Journals journals() const;
  // Of the journals' events, in nanoseconds since the first rank on the same machine began. Machines are
  // taken to begin together. Nothing unless every rank measured its times.
  std::optional<Table<Rank, std::vector<std::uint64_t>>> times() const;
  // For each step once, in order.
  Fetches take_fetches(std::uint32_t step);
  // Nothing unless the rank has ended.
  std::vector<LastValue> state_of(Rank rank) const;

 private:
  struct Chunk {
    std::uint64_t offset;
    std::uint64_t size;
  };
  struct RankChunks {
    std::vector<Chunk> chunks;
    Beginning beginning;
    std::uint64_t event_count = 0;
    std::size_t fetches_per_step = 0;
    std::size_t chunks_taken = 0;
    std::map<std::uint32_t, std::vector<Fetched>>
        early;  // Read from the file before their step was asked for.
  };

  Records read(Rank rank, Chunk chunk) const;

  const Plan& plan_;
  int file_;
  std::uint64_t size_ = 0;
  double seconds_ = 0;
  Table<Rank, RankChunks> chunks_by_rank_;
};

}  // namespace rehearse::detail
