#pragma once

#include <cstdint>
#include <optional>

#include "actors.h"

namespace example {

// Some columns of a matrix. There may be none.
struct Part {
  std::array<std::int64_t, 2> begin;
  std::array<std::int64_t, 2> shape;
};

// A matrix whose columns are split over some ranks.
struct Tensor {
  std::string name;
  std::int64_t rows;
  std::int64_t columns;
  std::vector<int> ranks;

  std::optional<Part> part_on(int rank) const;
};

// Fills a part of an input, or is shown a part of an output.
using Callback = std::function<void(const Part& part, Values& values)>;

// Puts feeds, fetches and ticks around a plan's own actors, and launches its steps.
class Session {
 public:
  Session(int rank, int ranks);

  // Every rank makes the same calls of these three, and then starts.
  ActorId feed(const Tensor& tensor, int rank);
  ActorId compute(Actor actor);
  void fetch(const Tensor& tensor, int rank, ActorId producer);
  void start(int steps);

  // `callbacks` has one for each feed and fetch, by name. They are done with when `wait` returns.
  void launch(int step, const std::map<std::string, Callback>& callbacks);
  void wait(int step);

 private:
  ActorId add(Actor actor);
  Callback take_callback(const std::string& name, int step);
  void add_last_ticks(int rank);

  int rank_;
  std::vector<Actor> plan_;
  std::vector<ActorId> source_ticks_;  // By rank.
  std::map<std::string, Tensor> tensors_;
  std::map<std::string, Queue<Callback>> callbacks_;
  Queue<int> finished_;
  std::optional<Actors> actors_;  // It is last, since its threads use the others.
};

}  // namespace example
