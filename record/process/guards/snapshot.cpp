#include "record/process/guards/snapshot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace rehearse::detail::recorder::guards {
namespace {

// Calls `visit(address, length, position)` for the set's bytes with positions from `first` to `last`, in
// stretches that cross no multiple of `step`, until it returns false.
void for_each_stretch(const ByteSet& bytes, std::uint64_t first, std::uint64_t last, std::uint64_t step,
                      auto visit) {
  std::uint64_t position = 0;
  for (const auto& [comb, furthest_end] : bytes.pieces()) {
    for (std::uint64_t run = 0; run < comb.count; ++run, position += comb.length) {
      if (position >= last) return;
      const std::uint64_t end = std::min(last, position + comb.length);
      for (std::uint64_t at = std::max(first, position); at < end;) {
        const std::uint64_t length = std::min(end - at, step - (at & (step - 1)));
        if (!visit(comb.begin_of(run) + (at - position), length, at)) return;
        at += length;
      }
    }
  }
}

// Each step is one to one, so a change of a single word always shows.
std::uint64_t mixed(std::uint64_t sum, std::uint64_t word) {
  return std::rotl((sum ^ word) * 0x9e3779b97f4a7c15U, 29);
}

std::uint64_t checksum(std::uint64_t sum, const char* bytes, std::uint64_t length) {
  std::uint64_t at = 0;
  if (std::array<std::uint64_t, 4> words{}, lanes{}; length >= sizeof words) {
    for (; at + sizeof words <= length; at += sizeof words) {
      std::memcpy(words.data(), bytes + at, sizeof words);
      lanes = {mixed(lanes[0], words[0]), mixed(lanes[1], words[1]), mixed(lanes[2], words[2]),
               mixed(lanes[3], words[3])};
    }
    for (const std::uint64_t lane : lanes) sum = mixed(sum, lane);
  }
  for (std::uint32_t word = 0; at + sizeof word <= length; at += sizeof word) {
    std::memcpy(&word, bytes + at, sizeof word);
    sum = mixed(sum, word);
  }
  for (; at < length; ++at) sum = mixed(sum, static_cast<unsigned char>(bytes[at]));
  return sum;
}

// Calls `visit(address, checksum)` for each block past the copy, until it returns false.
void for_each_block(const ByteSet& bytes, std::uint64_t last, auto visit) {
  if (last <= Snapshot::copied_bytes) return;
  std::uintptr_t block = 0;
  std::uint64_t sum = 0;
  for_each_stretch(bytes, Snapshot::copied_bytes, last, Snapshot::block_bytes,
                   [&](std::uintptr_t address, std::uint64_t length, std::uint64_t position) {
                     if (position % Snapshot::block_bytes == 0) block = address;
                     sum = checksum(sum, pointer_to<char>(address), length);
                     const std::uint64_t end = position + length;
                     return (end < last && end % Snapshot::block_bytes != 0) || visit(block, sum);
                   });
}

}  // namespace

std::uint64_t size_of(const ByteSet& bytes) {
  std::uint64_t size = 0;
  for (const ByteSet::Piece& piece : bytes.pieces()) size += piece.comb.count * piece.comb.length;
  return size;
}

Snapshot::~Snapshot() {
  if (copy_) memory_->deallocate(copy_, copy_bytes_);
}

void Snapshot::take(const ByteSet& bytes, std::uint64_t most_bytes) {
  taken_bytes_ = std::min(size_of(bytes), most_bytes);
  copy_bytes_ = std::min(taken_bytes_, copied_bytes);
  copy_ = static_cast<char*>(memory_->allocate(copy_bytes_));
  for_each_stretch(bytes, 0, copy_bytes_, copied_bytes,
                   [&](std::uintptr_t address, std::uint64_t length, std::uint64_t position) {
                     std::memcpy(copy_ + position, pointer_to(address), length);
                     return true;
                   });
  for_each_block(bytes, taken_bytes_, [&](std::uintptr_t /*block*/, std::uint64_t sum) {
    checksums_.push_back(sum);
    return true;
  });
}

std::optional<std::uintptr_t> Snapshot::first_change(const ByteSet& bytes) const {
  std::optional<std::uintptr_t> change;
  for_each_stretch(bytes, 0, copy_bytes_, copied_bytes,
                   [&](std::uintptr_t address, std::uint64_t length, std::uint64_t position) {
                     const char* now = pointer_to<char>(address);
                     if (std::memcmp(now, copy_ + position, length) != 0)
                       change = address + (std::mismatch(now, now + length, copy_ + position).first - now);
                     return !change;
                   });
  if (change) return change;
  auto expected = checksums_.begin();
  for_each_block(bytes, taken_bytes_, [&](std::uintptr_t block, std::uint64_t sum) {
    if (sum != *expected++) change = block;
    return !change;
  });
  return change;
}

}  // namespace rehearse::detail::recorder::guards
