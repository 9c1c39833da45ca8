#include "exec/mpi/collectives.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/hash.h"
#include "runtime/data/reduced_pair.h"

namespace rehearse::detail {
namespace {

struct Element {
  MPI_Datatype type;
  std::size_t size;
};

Element element_of(DType dtype) {
  if (dtype == DType::f32) return {MPI_FLOAT, sizeof(float)};
  if (dtype == DType::f64) return {MPI_DOUBLE, sizeof(double)};
  if (dtype == DType::i64) return {MPI_INT64_T, sizeof(std::int64_t)};
  if (is_half(dtype)) return {MPI_UINT16_T, 2};
  return {MPI_UINT8_T, 1};
}

// MPI has no reals of 16 bits. As on NCCL, they travel as they are, and each partial result is rounded.
template <class Half, Reduction reduction>
MPI_Op half_op() {
  static MPI_Op op = [] {
    // NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
    const auto reduce = [](void* others, void* results, int* count, MPI_Datatype*) {
      const std::span own(static_cast<Half*>(results), static_cast<std::size_t>(*count));
      std::transform(own.begin(), own.end(), static_cast<const Half*>(others), own.begin(),
                     [](Half a, Half b) { return reduced_pair(reduction, a, b); });
    };
    MPI_Op made = MPI_OP_NULL;
    MPI_Op_create(reduce, /*commute=*/1, &made);
    return made;
  }();
  return op;
}

template <class Half>
MPI_Op half_op_for(Reduction reduction) {
  if (reduction == Reduction::product) return half_op<Half, Reduction::product>();
  if (reduction == Reduction::min) return half_op<Half, Reduction::min>();
  return reduction == Reduction::max ? half_op<Half, Reduction::max>() : half_op<Half, Reduction::sum>();
}

MPI_Op op_for(const Contribution& contribution) {
  if (contribution.dtype == DType::f16) return half_op_for<F16>(contribution.reduction);
  if (contribution.dtype == DType::bf16) return half_op_for<BF16>(contribution.reduction);
  const bool is_boolean = contribution.dtype == DType::boolean;
  if (contribution.reduction == Reduction::product) return MPI_PROD;
  if (contribution.reduction == Reduction::min) return MPI_MIN;
  return contribution.reduction == Reduction::max || is_boolean ? MPI_MAX : MPI_SUM;
}

std::size_t size_of(const Contribution& mine, std::size_t members) {
  if (mine.pattern == Pattern::gather) return mine.input.size() * members;
  if (mine.pattern == Pattern::scatter) return mine.output.size() * members;
  return std::max(mine.input.size(), mine.output.size());
}

}  // namespace

Collectives::Collectives(std::vector<Rank> members) : members_(std::move(members)) {
  std::vector<int> ranks;
  ranks.reserve(members_.size());
  for (const Rank member : members_) ranks.push_back(static_cast<int>(index(member)));
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, static_cast<int>(ranks.size()), ranks.data(), &group);
  MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &communicator_);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
}

void Collectives::enter(TaskId waiter, const Contribution& contribution) {
  const std::size_t bytes = size_of(contribution, members_.size());
  if (bytes / element_of(contribution.dtype).size > std::numeric_limits<int>::max()) {
    throw MachineError("MPI cannot run a collective of more than 2,147,483,647 elements");
  }
  calls_.push_back({waiter, contribution, bytes, {contribution.input.begin(), contribution.input.end()}});
  if (stage_ == Stage::idle) begin_handshake(calls_.front());
}

void Collectives::poll(std::vector<TaskId>& finished) {
  while (!calls_.empty()) {
    int is_done = 0;
    MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE);
    if (is_done == 0) return;
    Call& call = calls_.front();
    if (advance(call)) continue;
    const std::span<std::byte> output = call.contribution.output;
    if (stage_ == Stage::data) std::copy_n(call.output.begin(), output.size(), output.begin());
    if (call.waiter != none<TaskId>) finished.push_back(call.waiter);
    calls_.pop_front();
    stage_ = Stage::idle;
    if (!calls_.empty()) begin_handshake(calls_.front());
  }
}

// One maximum over the terms and their negatives gives both the largest and the smallest of each.
void Collectives::begin_handshake(const Call& call) {
  const Contribution& mine = call.contribution;
  handshake_ = {index(mine.pattern),
                index(mine.root),
                index(mine.dtype),
                index(mine.reduction),
                static_cast<std::int64_t>(call.size),
                mine.splits.empty() ? 0 : 1};
  for (std::size_t i = 0; i < terms; ++i) handshake_[terms + i] = -handshake_[i];
  MPI_Iallreduce(MPI_IN_PLACE, handshake_.data(), static_cast<int>(handshake_.size()), MPI_INT64_T, MPI_MAX,
                 communicator_, &request_);
  stage_ = Stage::handshake;
}

bool Collectives::advance(Call& call) {
  if (stage_ == Stage::data) return false;
  if (!std::ranges::all_of(std::array{pattern, root, dtype, reduction},
                           [&](Term term) { return members_agree_on(term); }))
    return false;
  if (stage_ == Stage::handshake && handshake_[has_splits] == 1) {
    begin_splits(call);
    return true;
  }
  const bool moves_data = stage_ == Stage::splits ? imbalance_ == 0 : members_agree_on(size) && call.size > 0;
  if (moves_data) begin_data(call);
  return moves_data;
}

// The giver of each share adds a hash of it and the taker subtracts one, so that splits which fit sum to 0.
void Collectives::begin_splits(const Call& call) {
  int own_place = 0;
  MPI_Comm_rank(communicator_, &own_place);
  const auto hash = [&](std::uint64_t from, std::uint64_t to, std::size_t position) {
    return mix(mix(mix(0, from), to), static_cast<std::uint64_t>(split_at(call, position)));
  };
  const auto own = static_cast<std::uint64_t>(own_place);
  imbalance_ = 0;
  for (std::size_t place = 0; place < members_.size(); ++place)
    imbalance_ += hash(own, place, place) - hash(place, own, members_.size() + place);
  MPI_Iallreduce(MPI_IN_PLACE, &imbalance_, 1, MPI_UINT64_T, MPI_SUM, communicator_, &request_);
  stage_ = Stage::splits;
}

std::int64_t Collectives::split_at(const Call& call, std::size_t position) const {
  if (!call.contribution.splits.empty()) return call.contribution.splits[position];
  return static_cast<std::int64_t>(call.size / element_of(call.contribution.dtype).size / members_.size());
}

void Collectives::begin_all_to_all(Call& call, MPI_Datatype type) {
  const std::size_t count = members_.size();
  counts_.clear();
  offsets_.clear();
  for (std::size_t position = 0; position < 2 * count; ++position) {
    offsets_.push_back(position % count == 0 ? 0 : offsets_.back() + counts_.back());
    counts_.push_back(static_cast<int>(split_at(call, position)));
  }
  MPI_Ialltoallv(call.input.data(), counts_.data(), offsets_.data(), type, call.output.data(),
                 &counts_[count], &offsets_[count], type, communicator_, &request_);
}

void Collectives::begin_data(Call& call) {
  const auto [type, element_size] = element_of(call.contribution.dtype);
  MPI_Op op = op_for(call.contribution);
  const int whole = static_cast<int>(call.size / element_size);
  const int part = whole / static_cast<int>(members_.size());
  const int root_place =
      static_cast<int>(std::ranges::find(members_, call.contribution.root) - members_.begin());
  if (call.contribution.pattern == Pattern::broadcast) call.output = std::move(call.input);
  call.output.resize(call.size);
  const void* input = call.input.data();
  void* output = call.output.data();
  stage_ = Stage::data;
  switch (call.contribution.pattern) {
    case Pattern::barrier:
    case Pattern::new_group:
      break;
    case Pattern::all_reduce:
      MPI_Iallreduce(input, output, whole, type, op, communicator_, &request_);
      break;
    case Pattern::broadcast:
      MPI_Ibcast(output, whole, type, root_place, communicator_, &request_);
      break;
    case Pattern::reduce:
      MPI_Ireduce(input, output, whole, type, op, root_place, communicator_, &request_);
      break;
    case Pattern::all_gather:
      MPI_Iallgather(input, part, type, output, part, type, communicator_, &request_);
      break;
    case Pattern::reduce_scatter:
      MPI_Ireduce_scatter_block(input, output, part, type, op, communicator_, &request_);
      break;
    case Pattern::all_to_all:
      begin_all_to_all(call, type);
      break;
    case Pattern::gather:
      MPI_Igather(input, part, type, output, part, type, root_place, communicator_, &request_);
      break;
    case Pattern::scatter:
      MPI_Iscatter(input, part, type, output, part, type, root_place, communicator_, &request_);
      break;
  }
}

}  // namespace rehearse::detail
