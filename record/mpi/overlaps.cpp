#include "record/mpi/overlaps.h"

#include <algorithm>
#include <cstdlib>

#include "record/process/guards/byte_set.h"

namespace rehearse::detail::mpi_layer {
namespace {

using recorder::guards::ByteSet;
using recorder::guards::Comb;

// A `Comb` joins runs that overlap, so those are looked for in the runs themselves.
std::optional<std::uintptr_t> byte_repeated_within(std::span<const ByteRuns> buffer) {
  for (const ByteRuns& runs : buffer) {
    const auto stride = static_cast<std::uint64_t>(std::abs(runs.stride));
    if (runs.count > 1 && stride < runs.length) return Comb::of(runs).value().begin + stride;
  }
  return std::nullopt;
}

std::optional<std::uintptr_t> byte_repeated_between(std::span<const ByteSet::Piece> pieces) {
  for (std::size_t own = 1; own < pieces.size(); ++own) {
    const Comb& comb = pieces[own].comb;
    for (std::size_t other = own; other-- > 0 && pieces[other].furthest_end > comb.begin;) {
      if (const auto byte = first_common_byte(pieces[other].comb, comb)) return byte;
    }
  }
  return std::nullopt;
}

}  // namespace

void note_overlaps(const Request& request, std::span<const ByteRuns> read,
                   std::span<const ByteRuns> written) {
  using call_log::BufferUse;
  Bounds in;
  Bounds out;
  in.cover(read);
  out.cover(written);
  if (out.is_empty() || out.is_null()) return;
  const auto log = [&](std::optional<std::uintptr_t> byte, BufferUse::How how) {
    if (byte)
      part().act(
          BufferUse{caller().stack, request.function, how, false, request.id, true, *byte - out.first});
  };
  log(byte_repeated_within(written), BufferUse::How::write);
  if (written.size() == 1 && !in.meets(out)) return;
  const ByteSet bytes(written, std::pmr::new_delete_resource());
  log(byte_repeated_between(bytes.pieces()), BufferUse::How::write);
  if (in.meets(out))
    log(bytes.first_byte_in(ByteSet(read, std::pmr::new_delete_resource())), BufferUse::How::read);
}

}  // namespace rehearse::detail::mpi_layer
