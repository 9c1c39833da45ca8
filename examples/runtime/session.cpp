#include "session.h"

#include <rehearse/marks.h>

#include <algorithm>

namespace example {
namespace {

constexpr int io_worker = 0;

// An empty part is still a part.
bool holds(const Tensor& tensor, int rank) { return tensor.part_on(rank).has_value(); }

}  // namespace

std::optional<Part> Tensor::part_on(int rank) const {
  const std::int64_t position = std::ranges::find(ranks, rank) - ranks.begin();
  if (position == std::ssize(ranks)) return std::nullopt;
  const std::int64_t each = columns / std::ssize(ranks);
  const std::int64_t longer = columns % std::ssize(ranks);
  return Part{{0, position * each + std::min(position, longer)}, {rows, each + (position < longer ? 1 : 0)}};
}

Session::Session(int rank, int ranks) : rank_(rank) {
  const auto tick = [](int step, const Inputs&, Values&) { REHEARSE_SOURCE_TICK(step); };
  for (int own = 0; own < ranks; ++own)
    source_ticks_.push_back(add({"source tick", own, io_worker, {host}, tick}));
}

ActorId Session::add(Actor actor) {
  plan_.push_back(std::move(actor));
  return static_cast<ActorId>(plan_.size() - 1);
}

ActorId Session::feed(const Tensor& tensor, int rank) {
  tensors_.emplace(tensor.name, tensor);
  const auto act = [this, name = tensor.name, part = tensor.part_on(rank).value()](int step, const Inputs&,
                                                                                   Values& values) {
    take_callback(name, step)(part, values);
    REHEARSE_FEED_PART(step, name.c_str(), values.data(), values.size() * sizeof(float), 2, part.begin.data(),
                       part.shape.data());
  };
  return add({"feed " + tensor.name, rank, io_worker, {source_ticks_[rank]}, act});
}

ActorId Session::compute(Actor actor) {
  actor.worker = 1;
  return add(std::move(actor));
}

// Its data may come from other ranks alone, so only the source tick says that this rank has launched the
// step.
void Session::fetch(const Tensor& tensor, int rank, ActorId producer) {
  tensors_.emplace(tensor.name, tensor);
  if (!holds(tensor, rank)) return;
  const auto act = [this, name = tensor.name, part = tensor.part_on(rank).value()](
                       int step, const Inputs& inputs, Values&) {
    Values values = *inputs[0];
    take_callback(name, step)(part, values);
    REHEARSE_FETCH_PART(step, name.c_str(), values.data(), values.size() * sizeof(float), 2,
                        part.begin.data(), part.shape.data());
  };
  add({"fetch " + tensor.name, rank, io_worker, {producer, source_ticks_[rank]}, act});
}

// A worker that waited here would hold up all of its actors.
Callback Session::take_callback(const std::string& name, int step) {
  REHEARSE_TAKE(name.c_str(), step);
  return callbacks_.at(name).take();
}

void Session::add_last_ticks(int rank) {
  std::vector<ActorId> all;
  for (ActorId id = 0; id < std::ssize(plan_); ++id) {
    if (plan_[id].rank == rank) all.push_back(id);
  }
  const auto tick = [](int step, const Inputs&, Values&) { REHEARSE_SINK_TICK(step); };
  const auto finish = [this](int step, const Inputs&, Values&) {
    REHEARSE_FINISH(step);
    REHEARSE_PUSH("finished", step);
    finished_.push(step);
  };
  add({"finish", rank, io_worker, {add({"sink tick", rank, io_worker, all, tick})}, finish});
}

void Session::start(int steps) {
  for (int rank = 0; rank < std::ssize(source_ticks_); ++rank) add_last_ticks(rank);
  for (const auto& [name, tensor] : tensors_) callbacks_.try_emplace(name);
  actors_.emplace(plan_, rank_, steps);
}

void Session::launch(int step, const std::map<std::string, Callback>& callbacks) {
  for (const auto& [name, tensor] : tensors_) {
    const bool is_here = holds(tensor, rank_);
    REHEARSE_HOLDS(name.c_str(), is_here);
    if (!is_here) continue;
    REHEARSE_PUSH(name.c_str(), step);
    callbacks_.at(name).push(callbacks.at(name));
  }
  REHEARSE_LAUNCH(step);
  actors_.value().signal(source_ticks_[rank_], step);
}

void Session::wait(int step) {
  finished_.pop();
  REHEARSE_POP("finished", step);
}

}  // namespace example
