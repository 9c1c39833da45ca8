#include "record/process/guards/byte_set.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace rehearse::detail::recorder::guards {
namespace {

// It may be `comb.count` or more.
std::uint64_t first_run_ending_after(const Comb& comb, std::uintptr_t address) {
  return address < comb.begin + comb.length ? 0 : (address - comb.begin - comb.length) / comb.stride + 1;
}

// A quick answer for equal strides, since thousands of columns of one matrix may be pending.
bool are_other_columns(const Comb& one, const Comb& other) {
  const auto& [left, right] = one.begin <= other.begin ? std::tie(one, other) : std::tie(other, one);
  const std::uint64_t shift = (right.begin - left.begin) % left.stride;
  return shift >= left.length && shift + right.length <= left.stride;
}

void keep_lower(std::optional<std::uintptr_t>& lowest, std::optional<std::uintptr_t> byte) {
  if (byte && (!lowest || *byte < *lowest)) lowest = byte;
}

}  // namespace

std::optional<Comb> Comb::of(const ByteRuns& runs) {
  if (runs.length == 0 || runs.count == 0) return std::nullopt;
  const auto stride = static_cast<std::uint64_t>(runs.stride < 0 ? -runs.stride : runs.stride);
  const std::uint64_t reach = stride * (runs.count - 1);
  const std::uintptr_t first = runs.stride < 0 ? runs.address - reach : runs.address;
  if (runs.count == 1 || stride <= runs.length) return whole(first, reach + runs.length);
  return Comb{first, runs.length, stride, runs.count};
}

std::optional<std::uintptr_t> first_common_byte(const Comb& one, const Comb& other) {
  if (one.stride == other.stride && are_other_columns(one, other)) return std::nullopt;
  const bool is_one_sparser = one.count == 1 || (other.count > 1 && one.stride >= other.stride);
  const Comb& sparse = is_one_sparser ? one : other;
  const Comb& dense = is_one_sparser ? other : one;
  const std::uint64_t first = first_run_ending_after(sparse, dense.begin);
  // The first run may stick out. After it the two lie to each other as they did a period before.
  const std::uint64_t period = sparse.count == 1 ? 1 : dense.stride / std::gcd(sparse.stride, dense.stride);
  for (std::uint64_t run = first; run < sparse.count && run <= first + period; ++run) {
    const std::uintptr_t begin = sparse.begin_of(run);
    const std::uint64_t nearest = first_run_ending_after(dense, begin);
    if (nearest >= dense.count) break;
    if (dense.begin_of(nearest) < begin + sparse.length) return std::max(begin, dense.begin_of(nearest));
  }
  return std::nullopt;
}

ByteSet::ByteSet(std::span<const ByteRuns> buffer, std::pmr::memory_resource* memory) : pieces_(memory) {
  pieces_.reserve(buffer.size());
  for (const ByteRuns& runs : buffer)
    if (const auto comb = Comb::of(runs)) pieces_.push_back({*comb});
  if (pieces_.size() > 1) std::ranges::sort(pieces_, {}, [](const Piece& piece) { return piece.comb.begin; });
  std::uintptr_t furthest = 0;
  for (Piece& piece : pieces_) piece.furthest_end = furthest = std::max(furthest, piece.comb.end());
}

std::optional<std::uintptr_t> ByteSet::first_byte_in(const Comb& comb) const {
  std::optional<std::uintptr_t> lowest;
  for (auto piece = std::ranges::upper_bound(pieces_, comb.begin, {}, &Piece::furthest_end);
       piece != pieces_.end() && piece->comb.begin < lowest.value_or(comb.end()); ++piece)
    keep_lower(lowest, first_common_byte(piece->comb, comb));
  return lowest;
}

std::optional<std::uintptr_t> ByteSet::first_byte_in(const ByteSet& other) const {
  if (other.pieces_.size() > pieces_.size()) return other.first_byte_in(*this);
  std::optional<std::uintptr_t> lowest;
  for (const Piece& piece : other.pieces_) keep_lower(lowest, first_byte_in(piece.comb));
  return lowest;
}

}  // namespace rehearse::detail::recorder::guards
