#include "actors.h"

#include <mpi.h>
#include <rehearse/marks.h>

#include <algorithm>
#include <cstring>

namespace example {

Actors::Actors(std::vector<Actor> plan, int rank, int steps)
    : plan_(std::move(plan)), rank_(rank), steps_(steps), states_(plan_.size()) {
  // In each step an edge carries one message each way, so every thread knows when it is done.
  std::array<int, 2> for_worker{};
  int for_bus = 0;
  const auto expect = [&](ActorId from, ActorId to) {
    if (plan_[to].rank != rank) return;
    for_worker.at(plan_[to].worker) += steps;
    if (from != host && plan_[from].rank != rank) for_bus += steps;
  };
  for (ActorId id = 0; id < std::ssize(plan_); ++id) {
    for (auto& slot : states_[id].slots) slot = std::make_shared<Values>();
    for (const ActorId input : plan_[id].inputs) {
      states_[id].ready[input] = {};
      expect(input, id);
      if (input == host) continue;
      states_[input].credits[id] = 0;
      expect(id, input);
    }
  }
  for (const int worker : {0, 1}) threads_.emplace_back(&Actors::work, this, worker, for_worker.at(worker));
  threads_.emplace_back(&Actors::receive, this, for_bus);
}

Actors::~Actors() {
  for (std::thread& thread : threads_) thread.join();
}

void Actors::work(int worker, int messages) {
  while (messages-- > 0) {
    const auto [header, values] = mailboxes_.at(worker).pop();
    State& state = states_[header.to];
    if (header.is_credit != 0) {
      ++state.credits[header.from];
    } else {
      state.ready[header.from].push_back(values);
    }
    while (can_fire(header.to)) fire(header.to);
  }
}

bool Actors::can_fire(ActorId id) const {
  const State& state = states_[id];
  return state.step < steps_ &&
         std::ranges::none_of(state.ready, [](const auto& input) { return input.second.empty(); }) &&
         std::ranges::all_of(state.credits,
                             [&](const auto& sent) { return state.step < sent.second + depth; });
}

// The pops are marked here and not at the mailbox, so a firing follows just the messages that it needs.
void Actors::fire(ActorId id) {
  const Actor& actor = plan_[id];
  State& state = states_[id];
  const int step = state.step++;
  REHEARSE_FIRE(actor.name.c_str());
  Inputs inputs;
  for (const ActorId input : actor.inputs) {
    REHEARSE_POP(edge(input, id).c_str(), step);
    inputs.push_back(state.ready[input].front());
    state.ready[input].pop_front();
  }
  for (const auto& [consumer, credits] : state.credits) {
    if (step >= depth) REHEARSE_POP(edge(consumer, id).c_str(), step - depth);
  }

  const std::shared_ptr<Values>& slot = state.slots.at(step % depth);
  actor.act(step, inputs, *slot);
  for (const auto& input : inputs) REHEARSE_READ("a slot", input->data(), input->size() * sizeof(float));
  REHEARSE_WRITE("a slot", slot->data(), slot->size() * sizeof(float));

  for (const auto& [consumer, credits] : state.credits) post({{false, id, consumer, step}, slot});
  for (const ActorId input : actor.inputs) {
    if (input != host) post({{true, id, input, step}, std::make_shared<Values>()});
  }
  REHEARSE_FIRED();
}

// The other rank's bus is always receiving, so this send needs no buffering.
void Actors::post(const Message& message) {
  const int peer = plan_[message.header.to].rank;
  if (peer == rank_) return deliver(message);
  Values packet(sizeof(Header) / sizeof(float));
  std::memcpy(packet.data(), &message.header, sizeof(Header));
  packet.insert(packet.end(), message.values->begin(), message.values->end());
  MPI_Send(packet.data(), static_cast<int>(packet.size() * sizeof(float)), MPI_BYTE, peer, 0, MPI_COMM_WORLD);
}

void Actors::deliver(const Message& message) {
  const Header& header = message.header;
  REHEARSE_PUSH(edge(header.from, header.to).c_str(), header.step);
  mailboxes_.at(plan_[header.to].worker).push(message);
}

void Actors::receive(int messages) {
  while (messages-- > 0) {
    MPI_Status status;
    int bytes = 0;
    MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    Values packet(bytes / sizeof(float));
    MPI_Recv(packet.data(), bytes, MPI_BYTE, status.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    Header header{};
    std::memcpy(&header, packet.data(), sizeof header);
    deliver({header, std::make_shared<Values>(packet.begin() + sizeof header / sizeof(float), packet.end())});
  }
}

std::string Actors::edge(ActorId from, ActorId to) const {
  return std::to_string(from) + " to " + plan_[to].name;
}

}  // namespace example
