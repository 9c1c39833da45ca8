#include "exec/supervisor/event_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "runtime/digest.h"

namespace rehearse::detail {
namespace {

[[noreturn]] void refuse(std::string_view action) {
  throw MachineError(fmt::format("cannot {} the run's temporary file: {}; TMPDIR says where it goes", action,
                                 std::strerror(errno)));
}

int nameless_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/rehearse-records-XXXXXX", folder && *folder != '\0' ? folder : "/tmp");
  const int file = mkstemp(path.data());
  if (file < 0) refuse("make");
  unlink(path.c_str());
  return file;
}

// `move` is `pread` or `pwrite`, either of which may stop short.
template <class Move, class Byte>
bool move_all(const Move& move, int file, std::span<Byte> bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = move(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
    offset += static_cast<std::uint64_t>(moved);
  }
  return true;
}

}  // namespace

EventFile::EventFile(const Plan& plan)
    : plan_(plan), file_(nameless_file()), chunks_by_rank_(plan.ranks.size()) {
  for (const Rank rank : plan.ranks.ids()) {
    for (const Task& task : plan.ranks[rank].tasks)
      chunks_by_rank_[rank].fetches_per_step += plan.function_if<Fetch>(task) ? task.acts : 0;
  }
}

EventFile::~EventFile() { close(file_); }

void EventFile::add(Rank rank, const Records& records) {
  seconds_ = std::max(seconds_, records.seconds);
  if (records.events.empty() && records.fetches.empty()) return;
  chunks_by_rank_[rank].beginning = records.beginning;
  chunks_by_rank_[rank].event_count += records.event_count;
  const std::string bytes = encode(records);
  if (!move_all(pwrite, file_, std::span(bytes), size_)) refuse("write");
  chunks_by_rank_[rank].chunks.push_back({std::exchange(size_, size_ + bytes.size()), bytes.size()});
}

Records EventFile::read(Rank rank, Chunk chunk) const {
  std::string bytes(chunk.size, '\0');
  if (!move_all(pread, file_, std::span(bytes), chunk.offset)) refuse("read");
  return decode_records(bytes, plan_, rank);
}

std::uint64_t EventFile::event_count() const {
  std::uint64_t count = 0;
  for (const RankChunks& stored : chunks_by_rank_) count += stored.event_count;
  return count;
}

std::string EventFile::digest() const {
  Digest digest(chunks_by_rank_.size());
  std::vector<Event> events;
  for (const Rank rank : chunks_by_rank_.ids()) {
    for (const Chunk chunk : chunks_by_rank_[rank].chunks) {
      events.clear();
      read(rank, chunk).events.append_to(events);
      digest.add(rank, events);
    }
  }
  return digest.text();
}

Journals EventFile::journals() const {
  Journals journals(chunks_by_rank_.size());
  for (const Rank rank : chunks_by_rank_.ids()) {
    journals[rank].reserve(chunks_by_rank_[rank].event_count);
    for (const Chunk chunk : chunks_by_rank_[rank].chunks) read(rank, chunk).events.append_to(journals[rank]);
  }
  return journals;
}

std::optional<Table<Rank, std::vector<std::uint64_t>>> EventFile::times() const {
  std::map<std::uint64_t, std::int64_t> origins;
  for (const RankChunks& stored : chunks_by_rank_) {
    const auto [machine, began] = stored.beginning;
    std::int64_t& origin = origins.try_emplace(machine, began).first->second;
    origin = std::min(origin, began);
  }
  Table<Rank, std::vector<std::uint64_t>> all(chunks_by_rank_.size());
  for (const Rank rank : chunks_by_rank_.ids()) {
    const auto [machine, began] = chunks_by_rank_[rank].beginning;
    const auto lateness = static_cast<std::uint64_t>(began - origins[machine]);
    for (const Chunk chunk : chunks_by_rank_[rank].chunks) {
      const Records records = read(rank, chunk);
      if (records.times.size() != records.event_count) return std::nullopt;
      for (const std::uint64_t time : records.times) all[rank].push_back(lateness + time);
    }
  }
  return all;
}

Fetches EventFile::take_fetches(std::uint32_t step) {
  Fetches fetches(chunks_by_rank_.size());
  for (const Rank rank : chunks_by_rank_.ids()) {
    RankChunks& stored = chunks_by_rank_[rank];
    while (stored.early[step].size() < stored.fetches_per_step &&
           stored.chunks_taken < stored.chunks.size()) {
      for (Fetched& fetched : read(rank, stored.chunks[stored.chunks_taken++]).fetches)
        stored.early[fetched.step].push_back(std::move(fetched));
    }
    fetches[rank] = std::move(stored.early.extract(step).mapped());
  }
  return fetches;
}

std::vector<LastValue> EventFile::state_of(Rank rank) const {
  const std::vector<Chunk>& chunks = chunks_by_rank_[rank].chunks;
  return chunks.empty() ? std::vector<LastValue>{} : read(rank, chunks.back()).state;
}

}  // namespace rehearse::detail
