// Two of the workloads on SimGrid's S4U interface. Prints the makespan, and the seconds in the event loop.
//
//   simgrid_peer pipeline P R M [SIMGRID OPTION...]
//   simgrid_peer collectives DP L M [SIMGRID OPTION...]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <simgrid/s4u.hpp>
#include <string>
#include <vector>

namespace {

namespace s4u = simgrid::s4u;

// Computing by sleeping is SimGrid's fastest form.
void compute(double cost) { s4u::this_actor::sleep_for(cost); }

void send(s4u::Mailbox* mailbox) {
  static char payload = 0;
  mailbox->put_init(&payload, 1)->detach();
}

void receive(s4u::Mailbox* mailbox) { mailbox->get<char>(); }

class Pipeline {
 public:
  Pipeline(int stages, int replicas, int microbatches)
      : stages_(stages), replicas_(replicas), microbatches_(microbatches) {
    while (1 << rounds_ < (replicas > 1 ? replicas : stages)) ++rounds_;
    for (int i = 0; i < ranks() * (first_round + rounds_); ++i)
      mailboxes_.push_back(s4u::Mailbox::by_name(std::to_string(i)));
  }

  int ranks() const { return stages_ * replicas_; }

  // Without this, a transfer would wait for its receive.
  void adopt(int rank, const s4u::ActorPtr& actor) const {
    for (int box = 0; box < first_round + rounds_; ++box) mailbox(rank, box)->set_receiver(actor);
  }

  void run(int rank) const {
    const int warmup = std::min(stages_ - 1 - rank % stages_, microbatches_);
    for (int m = 0; m < microbatches_ + warmup; ++m) {
      if (m < microbatches_) forward(rank);
      if (m >= warmup) backward(rank);
    }
    const int stride = replicas_ > 1 ? stages_ : 1;
    for (int round = 0; round < rounds_; ++round) {
      const int distance = 1 << round;
      const int step = rank / stride / distance % 2 == 0 ? distance : -distance;
      send(mailbox(rank + step * stride, first_round + round));
      receive(mailbox(rank, first_round + round));
    }
  }

 private:
  static constexpr int activations = 0;
  static constexpr int gradients = 1;
  static constexpr int first_round = 2;

  s4u::Mailbox* mailbox(int rank, int box) const {
    const int place = rank * (first_round + rounds_) + box;
    return mailboxes_[static_cast<std::size_t>(place)];
  }

  void forward(int rank) const {
    if (rank % stages_ > 0) receive(mailbox(rank, activations));
    compute(1);
    if (rank % stages_ < stages_ - 1) send(mailbox(rank + 1, activations));
  }

  void backward(int rank) const {
    if (rank % stages_ < stages_ - 1) receive(mailbox(rank, gradients));
    compute(2);
    if (rank % stages_ > 0) send(mailbox(rank - 1, gradients));
  }

  int stages_;
  int replicas_;
  int microbatches_;
  int rounds_ = 0;
  std::vector<s4u::Mailbox*> mailboxes_;
};

// A collective that takes no time is a barrier, which costs SimGrid far less than its messages would.
class Collectives {
 public:
  Collectives(int replicas, int layers, int microbatches)
      : replicas_(replicas),
        layers_(layers),
        microbatches_(microbatches),
        world_(s4u::Barrier::create(static_cast<unsigned>(ranks()))) {
    for (int group = 0; group < group_count; ++group)
      groups_.push_back(s4u::Barrier::create(static_cast<unsigned>(replicas)));
  }

  int ranks() const { return group_count * replicas_; }
  void adopt(int /*rank*/, const s4u::ActorPtr& /*actor*/) const {}

  void run(int rank) const {
    s4u::Barrier& group = *groups_[static_cast<std::size_t>(rank % group_count)];
    for (int m = 0; m < microbatches_; ++m) {
      for (int layer = 0; layer < layers_; ++layer) {
        group.wait();
        compute(1);
      }
      if (rank == m % ranks()) compute(1);
      world_->wait();
      for (int layer = 0; layer < layers_; ++layer) {
        group.wait();
        compute(2);
        group.wait();
      }
    }
  }

 private:
  static constexpr int group_count = 4;

  int replicas_;
  int layers_;
  int microbatches_;
  s4u::BarrierPtr world_;
  std::vector<s4u::BarrierPtr> groups_;
};

template <class Workload>
void simulate(const s4u::Engine& engine, const Workload& workload) {
  s4u::NetZone* zone = s4u::create_empty_zone("zone");
  std::vector<s4u::Host*> hosts;
  hosts.reserve(static_cast<std::size_t>(workload.ranks()));
  for (int rank = 0; rank < workload.ranks(); ++rank)
    hosts.push_back(zone->create_host(std::to_string(rank), 1.0)->seal());
  zone->seal();

  double makespan = 0;
  for (int rank = 0; s4u::Host * host : hosts) {
    workload.adopt(rank, s4u::Actor::create("rank", host, [&, rank] {
                     workload.run(rank);
                     makespan = std::max(makespan, s4u::Engine::get_clock());
                     compute(1);  // An actor's sends die with it.
                   }));
    ++rank;
  }

  const auto start = std::chrono::steady_clock::now();
  engine.run();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("{\"makespan\": %.6f, \"seconds\": %.9f}\n", makespan, elapsed.count());
}

}  // namespace

int main(int argc, char** argv) {
  const s4u::Engine engine(&argc, argv);
  const std::string name = argc == 5 ? argv[1] : "";
  if (name == "pipeline") {
    simulate(engine, Pipeline(std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4])));
  } else if (name == "collectives") {
    simulate(engine, Collectives(std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4])));
  } else {
    std::fputs("usage: simgrid_peer pipeline P R M | collectives DP L M\n", stderr);
    return 2;
  }
}
