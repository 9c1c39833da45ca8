#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "queue.h"

namespace example {

using Values = std::vector<float>;
using Inputs = std::vector<std::shared_ptr<const Values>>;

// A position in the plan, which is the same on every rank.
using ActorId = int;
// As an input, it makes an actor wait for `Actors::signal`.
constexpr ActorId host = -1;

struct Actor {
  std::string name;
  int rank = 0;
  int worker = 0;  // 0 or 1.
  std::vector<ActorId> inputs;
  std::function<void(int step, const Inputs& inputs, Values& output)> act;
};

// Runs this rank's actors. Each fires once a step, when all its inputs are ready and it has a free slot for
// its output. A consumer gives the slot back with a credit, so no producer is more than `depth` steps ahead.
class Actors {
 public:
  Actors(std::vector<Actor> plan, int rank, int steps);
  // Waits until all steps are done.
  ~Actors();

  void signal(ActorId actor, int step) { deliver({{false, host, actor, step}, std::make_shared<Values>()}); }

 private:
  static constexpr int depth = 2;

  struct Header {
    int is_credit;
    ActorId from;
    ActorId to;
    int step;
  };
  struct Message {
    Header header;
    std::shared_ptr<const Values> values;
  };
  // Only the actor's own worker uses it.
  struct State {
    int step = 0;
    std::map<ActorId, std::deque<std::shared_ptr<const Values>>> ready;  // By producer.
    std::map<ActorId, int> credits;                                      // How many each consumer has sent.
    std::array<std::shared_ptr<Values>, depth> slots;
  };

  void work(int worker, int messages);
  bool can_fire(ActorId id) const;
  void fire(ActorId id);
  void post(const Message& message);
  void deliver(const Message& message);
  void receive(int messages);
  std::string edge(ActorId from, ActorId to) const;

  const std::vector<Actor> plan_;
  const int rank_;
  const int steps_;
  std::vector<State> states_;
  std::array<Queue<Message>, 2> mailboxes_;
  std::vector<std::thread> threads_;
};

}  // namespace example
