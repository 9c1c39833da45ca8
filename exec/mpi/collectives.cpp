#include "exec/mpi/collectives.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace rehearse::detail {
namespace {

struct Element {
  MPI_Datatype type;
  MPI_Op sum;
  std::size_t size;
};

Element element_of(DType dtype) {
  if (dtype == DType::f32) return {MPI_FLOAT, MPI_SUM, sizeof(float)};
  if (dtype == DType::f64) return {MPI_DOUBLE, MPI_SUM, sizeof(double)};
  if (dtype == DType::i64) return {MPI_INT64_T, MPI_SUM, sizeof(std::int64_t)};
  return {MPI_UINT8_T, MPI_MAX, 1};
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
  const std::size_t size = std::max(contribution.input.size(), contribution.output.size());
  if (size / element_of(contribution.dtype).size > std::numeric_limits<int>::max()) {
    throw MachineError("MPI cannot run a collective of more than 2,147,483,647 elements");
  }
  calls_.push_back({waiter, contribution, size, {contribution.input.begin(), contribution.input.end()}});
  if (stage_ == Stage::idle) begin_handshake(calls_.front());
}

void Collectives::poll(std::vector<TaskId>& finished) {
  while (!calls_.empty()) {
    int is_done = 0;
    MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE);
    if (is_done == 0) return;
    Call& call = calls_.front();
    if (stage_ == Stage::handshake && call.size > 0 && members_agree()) {
      begin_data(call);
      continue;
    }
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
  handshake_ = {index(mine.pattern), index(mine.root), index(mine.dtype),
                static_cast<std::int64_t>(call.size)};
  for (std::size_t i = 0; i < terms; ++i) handshake_[terms + i] = -handshake_[i];
  MPI_Iallreduce(MPI_IN_PLACE, handshake_.data(), 2 * terms, MPI_INT64_T, MPI_MAX, communicator_, &request_);
  stage_ = Stage::handshake;
}

bool Collectives::members_agree() const {
  return std::equal(handshake_.begin(), handshake_.begin() + terms, handshake_.begin() + terms,
                    [](std::int64_t largest, std::int64_t negated) { return largest == -negated; });
}

void Collectives::begin_data(Call& call) {
  const auto [type, sum, element_size] = element_of(call.contribution.dtype);
  const int whole = static_cast<int>(call.size / element_size);
  const int part = whole / static_cast<int>(members_.size());
  const int root = static_cast<int>(std::ranges::find(members_, call.contribution.root) - members_.begin());
  if (call.contribution.pattern == Pattern::broadcast) call.output = std::move(call.input);
  call.output.resize(call.size);
  const void* input = call.input.data();
  void* output = call.output.data();
  stage_ = Stage::data;
  switch (call.contribution.pattern) {
    case Pattern::barrier:
      break;
    case Pattern::all_reduce:
      MPI_Iallreduce(input, output, whole, type, sum, communicator_, &request_);
      break;
    case Pattern::broadcast:
      MPI_Ibcast(output, whole, type, root, communicator_, &request_);
      break;
    case Pattern::reduce:
      MPI_Ireduce(input, output, whole, type, sum, root, communicator_, &request_);
      break;
    case Pattern::all_gather:
      MPI_Iallgather(input, part, type, output, part, type, communicator_, &request_);
      break;
    case Pattern::reduce_scatter:
      MPI_Ireduce_scatter_block(input, output, part, type, sum, communicator_, &request_);
      break;
    case Pattern::all_to_all:
      MPI_Ialltoall(input, part, type, output, part, type, communicator_, &request_);
      break;
  }
}

}  // namespace rehearse::detail
