#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "record/log/forcing.h"

// MPI's rules of matching and completion as a plain state machine, which knows nothing of happens-before.
namespace rehearse::detail::call_log::toy {

constexpr std::uint32_t any = 99;

struct Op {
  enum Form : std::uint8_t {
    send,
    receive,
    probe,
    barrier,
    broadcast,
    wait,
    wait_any,
    wait_some,
    test,
    skip_if_odd
  };

  Form form;
  std::uint32_t peer = 0;  // A broadcast's root is 0.
  std::uint32_t tag = 0;
  bool blocks = true;
  bool is_synchronous = false;
};

// Each rank ends by waiting for its open requests.
using Program = std::vector<std::vector<Op>>;
using Answers = std::map<std::pair<std::uint32_t, PickId>, Answer>;

struct Pending {
  std::uint32_t op;
  PickId pick = none<PickId>;
  std::uint32_t source = any;
  bool is_matched = false;
  bool is_buffered = false;
  bool is_open = true;

  auto operator<=>(const Pending&) const = default;
};

struct Process {
  std::uint32_t next = 0;
  std::uint32_t picks = 0;
  std::uint32_t result = 0;
  std::vector<Pending> requests;
  std::optional<std::uint32_t> blocked_on;

  auto operator<=>(const Process&) const = default;
};

struct World {
  std::vector<Process> ranks;
  Answers answers;

  auto operator<=>(const World&) const = default;
};

// One step, and what a recorder would see of it.
struct Move {
  enum Form : std::uint8_t { start, match, buffer, complete, choose, skip };

  Form form;
  std::uint32_t rank;
  std::uint32_t request = 0;
  World world;
};

class Rules {
 public:
  explicit Rules(const Program& program) : program_(program) {}

  const Op& op_of(std::uint32_t rank, const Pending& request) const { return program_[rank][request.op]; }
  bool has_ended(const World& world, std::uint32_t rank) const {
    return world.ranks[rank].next >= program_[rank].size() && open_of(world.ranks[rank]).empty();
  }
  static std::vector<std::uint32_t> open_of(const Process& process) {
    std::vector<std::uint32_t> open;
    for (std::uint32_t i = 0; i < process.requests.size(); ++i) {
      if (process.requests[i].is_open) open.push_back(i);
    }
    return open;
  }
  Op next_op(const World& world, std::uint32_t rank) const {
    const std::uint32_t next = world.ranks[rank].next;
    return next < program_[rank].size() ? program_[rank][next] : Op{Op::wait};
  }

  std::vector<Move> moves_in(const World& world) const {
    std::vector<Move> moves;
    for (std::uint32_t rank = 0; rank < program_.size(); ++rank) {
      if (!has_ended(world, rank)) add_steps(world, rank, moves);
      for (std::uint32_t i = 0; i < world.ranks[rank].requests.size(); ++i)
        add_progress(world, rank, i, moves);
    }
    return moves;
  }

 private:
  static bool is_complete(const Pending& request) { return request.is_matched || request.is_buffered; }
  static bool fits(const Op& receive, std::uint32_t source, const Op& send) {
    return (receive.peer == any || receive.peer == source) && (receive.tag == any || receive.tag == send.tag);
  }

  void add_steps(const World& world, std::uint32_t rank, std::vector<Move>& moves) const {
    const Process& own = world.ranks[rank];
    const auto add = [&](Move::Form form, std::uint32_t request = 0) -> World& {
      return moves.emplace_back(Move{form, rank, request, world}).world;
    };
    const std::vector<std::uint32_t> open = open_of(own);
    const Op op = next_op(world, rank);
    const bool is_single =
        op.form == Op::wait || (open.size() == 1 && (op.form == Op::wait_any || op.form == Op::wait_some));
    if (own.blocked_on || (is_single && !open.empty())) {
      const std::uint32_t request = own.blocked_on.value_or(open[0]);
      if (!is_complete(own.requests[request])) return;
      Process& later = add(Move::complete, request).ranks[rank];
      later.requests[request].is_open = false;
      later.result = later.requests[request].source;
      later.next += later.blocked_on || later.next >= program_[rank].size() ? 0 : 1;
      later.blocked_on.reset();
    } else if (op.form <= Op::broadcast) {
      Process& later = add(Move::start).ranks[rank];
      if (op.blocks) later.blocked_on = later.requests.size();
      const bool picks = op.peer == any || (op.form == Op::receive && !op.blocks);
      later.requests.push_back({later.next++, picks ? PickId{later.picks++} : none<PickId>});
    } else if (op.form == Op::skip_if_odd || open.empty()) {
      add(Move::skip).ranks[rank].next += op.form == Op::skip_if_odd ? 1 + own.result % 2 : 1;
    } else {
      for (const Answer& answer : answers_to(op, own, open)) {
        World& later = add(Move::choose);
        Process& process = later.ranks[rank];
        later.answers[{rank, PickId{process.picks++}}] = answer;
        for (const std::uint32_t position :
             op.form == Op::test && !answer.is_nothing ? std::vector{0U} : answer.positions)
          process.requests[open[position]].is_open = false;
        process.result =
            answer.positions.empty() ? static_cast<std::uint32_t>(answer.is_nothing) : answer.positions[0];
        ++process.next;
      }
    }
  }

  static std::vector<Answer> answers_to(const Op& op, const Process& own,
                                        const std::vector<std::uint32_t>& open) {
    if (op.form == Op::test)
      return is_complete(own.requests[open[0]]) ? std::vector<Answer>{{true}, {}}
                                                : std::vector<Answer>{{true}};
    std::vector<Answer> answers;
    for (std::uint32_t i = 0; i < open.size(); ++i) {
      if (!is_complete(own.requests[open[i]])) continue;
      for (std::size_t known = op.form == Op::wait_some ? answers.size() : 0; known-- > 0;)
        answers.emplace_back(Answer(answers[known])).positions.push_back(i);
      answers.push_back({.positions = {i}});
    }
    return answers;
  }

  void add_progress(const World& world, std::uint32_t rank, std::uint32_t id,
                    std::vector<Move>& moves) const {
    const Pending& request = world.ranks[rank].requests[id];
    const Op& op = op_of(rank, request);
    const auto add = [&](Move::Form form) -> Pending& {
      return moves.emplace_back(Move{form, rank, id, world}).world.ranks[rank].requests[id];
    };
    if (is_complete(request)) return;
    if (op.form == Op::send) {
      if (!op.is_synchronous) add(Move::buffer).is_buffered = true;
    } else if (op.form == Op::barrier || op.form == Op::broadcast) {
      const auto has_come = [&](std::uint32_t other) {
        return collectives_of(world, other, any) > collectives_of(world, rank, id);
      };
      std::uint32_t present = 0;
      for (std::uint32_t other = 0; other < program_.size(); ++other) present += has_come(other) ? 1 : 0;
      if (present == program_.size()) add(Move::match).is_matched = true;
      if (present < program_.size() && op.form == Op::broadcast && has_come(0))
        add(Move::buffer).is_buffered = true;
    } else {
      for (std::uint32_t source = 0; source < program_.size(); ++source) {
        const std::optional<std::uint32_t> send = send_for(world, rank, id, source);
        if (!send) continue;
        Pending& later = add(Move::match);
        later.is_matched = true;
        later.source = source;
        World& after = moves.back().world;
        if (op.form == Op::receive) after.ranks[source].requests[*send].is_matched = true;
        if (op.peer == any) after.answers[{rank, request.pick}] = {.source = source};
      }
    }
  }

  std::ptrdiff_t collectives_of(const World& world, std::uint32_t rank, std::size_t before) const {
    const std::vector<Pending>& requests = world.ranks[rank].requests;
    return std::count_if(
        requests.begin(), requests.begin() + static_cast<std::ptrdiff_t>(std::min(before, requests.size())),
        [&](const Pending& request) {
          return op_of(rank, request).form == Op::barrier || op_of(rank, request).form == Op::broadcast;
        });
  }

  // The first that fits, unless an earlier receive that is still waiting fits it too.
  std::optional<std::uint32_t> send_for(const World& world, std::uint32_t rank, std::uint32_t id,
                                        std::uint32_t source) const {
    const std::vector<Pending>& own = world.ranks[rank].requests;
    const std::vector<Pending>& sent = world.ranks[source].requests;
    const auto send = std::ranges::find_if(sent, [&](const Pending& request) {
      const Op& op = op_of(source, request);
      return op.form == Op::send && op.peer == rank && !request.is_matched &&
             fits(op_of(rank, own[id]), source, op);
    });
    if (send == sent.end() || std::any_of(own.begin(), own.begin() + id, [&](const Pending& earlier) {
          return op_of(rank, earlier).form == Op::receive && !earlier.is_matched &&
                 fits(op_of(rank, earlier), source, op_of(source, *send));
        }))
      return std::nullopt;
    return send - sent.begin();
  }

  const Program& program_;
};

}  // namespace rehearse::detail::call_log::toy
