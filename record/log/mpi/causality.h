#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "record/log/mpi/execution.h"
#include "sim/prepared_plan.h"

namespace rehearse::detail::call_log::mpi {

// A moment of the plan, or something between moments, such as the matching of a receive.
enum class Node : std::uint32_t {};

// What must happen before what in an execution, under the most forgiving library that MPI allows: it buffers
// every standard send, and lets each member leave a collective as soon as it has its data. Any other library
// only adds order, so these are all the ways in which a choice could have gone.
class Causality {
 public:
  // The plan must be the one that the execution's tasks are in.
  Causality(const Execution& execution, const Plan& plan);

  std::size_t size() const { return order_.size(); }
  std::span<const Node> after(Node node) const { return after_[node]; }
  std::span<const Node> before(Node node) const { return before_[node]; }
  bool happens(Node node) const { return order_[node] != never; }
  // Whether any of `later` needs `earlier`.
  bool leads_to(Node earlier, std::span<const Node> later) const;
  Table<Node, bool> future_of(Node node) const;
  // How many nodes those two have visited so far.
  std::uint64_t work() const { return work_; }

  Node start_of(CallId call) const {
    return moment_of(execution_.calls[call].rank, execution_.calls[call].task, Phase::start);
  }
  Node finish_of(CallId call) const {
    return moment_of(execution_.calls[call].rank, execution_.calls[call].task, Phase::finish);
  }
  Node moment_of(Rank rank, TaskId task, Phase phase) const;
  // Where a receive gets its message, or is cancelled.
  Node match_of(CallId receive) const { return id_at<Node>(first_match_ + index(receive)); }
  // Where a choice has got its answer.
  Node end_of(const Choice& choice) const;
  // All that must have happened before the message can be taken.
  std::vector<Node> needs_of(const Offer& offer) const;
  // What a send or a member of a collective waits for if nothing is buffered. None if that is nothing more.
  Node rendezvous_of(CallId call) const;

 private:
  static constexpr std::uint32_t never = ~std::uint32_t{0};

  Node add_node() { return id_at<Node>(nodes_++); }
  void add_arc(Node from, Node to) { arcs_.emplace_back(from, to); }
  void add_plan();
  void add_call(CallId call);
  void add_gathering(const Gathering& gathering, Node everyone);
  void sort();
  bool is_on_lane_before(Node node, Node other) const;

  const Execution& execution_;
  PreparedPlan prepared_;
  std::size_t nodes_;
  std::size_t first_match_ =
      0;  // One for each call. A send's stands for its and all earlier messages' matches.
  std::size_t first_gathering_ = 0;  // Each is where all members have come.
  Node impossible_{};
  std::vector<std::pair<Node, Node>> arcs_;
  Lists<Node, Node> after_;
  Lists<Node, Node> before_;
  Table<Node, std::uint32_t> order_;  // A position in one order that the arcs allow.
  mutable Table<Node, std::uint32_t> visits_;
  mutable std::uint32_t searches_ = 0;
  mutable std::uint64_t work_ = 0;
};

}  // namespace rehearse::detail::call_log::mpi
