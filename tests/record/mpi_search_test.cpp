#include <fmt/core.h>

#include "base/random.h"
#include "record/log/mpi/search.h"
#include "tests/record/logs.h"
#include "tests/record/toy_mpi.h"
#include "tests/sample_size.h"

namespace rehearse::detail::call_log::toy {
namespace {

constexpr std::uint32_t toy_ranks = 3;

Program random_program(Random& random) {
  Program program(toy_ranks);
  const auto put = [&](std::uint32_t rank, const Op& op) {
    std::vector<Op>& ops = program[rank];
    const bool swaps = !ops.empty() && random.below(5) == 0 && ops.back().form <= Op::probe;
    ops.insert(ops.end() - (swaps ? 1 : 0), op);
  };
  for (std::uint32_t left = 3 + random.below(3); left > 0; --left) {
    const std::uint32_t to = random.below(2) == 0 ? 0 : random.below(toy_ranks);
    const std::uint32_t from = (to + 1 + random.below(2)) % toy_ranks;
    const std::uint32_t tag = random.below(4) / 3;
    put(from, {Op::send, to, tag, random.below(3) > 0, random.below(6) == 0});
    const Op receive{Op::receive, random.below(3) > 0 ? any : from, random.below(4) == 0 ? any : tag,
                     random.below(2) == 0};
    if (random.below(8) == 0) put(to, {Op::probe, receive.peer, receive.tag});
    put(to, receive);
    if (random.below(2) == 0)
      program[random.below(2) == 0 ? to : from].push_back({id_at<Op::Form>(Op::wait + random.below(4))});
    if (random.below(12) == 0)
      program[to].insert(program[to].end(), {{Op::skip_if_odd}, {Op::send, from, 0}});
    if (random.below(6) > 0) continue;
    const Op collective{random.below(3) == 0 ? Op::barrier : Op::broadcast};
    for (std::vector<Op>& ops : program) ops.push_back(collective);
  }
  return program;
}

std::string listing_of(const Program& program) {
  std::string text;
  for (const std::vector<Op>& ops : program) {
    for (const Op& op : ops)
      text += fmt::format("({} {} {} {:d}{:d}) ", static_cast<int>(op.form), op.peer, op.tag, op.blocks,
                          op.is_synchronous);
    text += "\n";
  }
  return text;
}

// What every interleaving, with any sends buffered, comes to.
struct Truth {
  std::set<Answers> outcomes;
  std::set<Answers> hangs;
};

Truth explore(const Program& program) {
  const Rules rules(program);
  Truth truth;
  std::set<World> seen;
  for (std::vector<World> open{{std::vector<Process>(toy_ranks)}}; !open.empty();) {
    const World world = std::move(open.back());
    open.pop_back();
    std::vector<Move> moves = rules.moves_in(world);
    if (moves.empty()) truth.outcomes.insert(world.answers);
    bool have_ended = true;
    for (std::uint32_t rank = 0; rank < toy_ranks; ++rank)
      have_ended = have_ended && rules.has_ended(world, rank);
    if (!have_ended && std::ranges::count(moves, Move::buffer, &Move::form) == std::ssize(moves))
      truth.hangs.insert(world.answers);
    // A rank's own step takes no other move away.
    const auto local = std::ranges::find_if(moves, [](const Move& move) {
      return move.form == Move::start || move.form == Move::complete || move.form == Move::skip;
    });
    if (local != moves.end()) moves = {Move(*local)};
    for (Move& move : moves) {
      if (seen.insert(move.world).second) open.push_back(std::move(move.world));
    }
  }
  return truth;
}

// Plays one run at random, as far as the forcings let it, and logs it as the recorder would.
class Player {
 public:
  Player(const Program& program, const std::vector<Forcing>& forcings)
      : rules_(program), records_(toy_ranks) {
    for (std::uint32_t rank = 0; rank < forcings.size(); ++rank) {
      for (const ForcedPick& pick : forcings[rank].picks) forced_[{rank, pick.pick}] = pick.answer;
    }
  }

  std::string play(Random& random) {
    for (;;) {
      std::vector<Move> moves = rules_.moves_in(world);
      std::erase_if(moves, [&](const Move& move) {
        return std::ranges::any_of(move.world.answers, [&](const auto& given) {
          return forced_.contains(given.first) && forced_[given.first] != given.second;
        });
      });
      if (moves.empty()) break;
      Move& move = moves[random.below(static_cast<std::uint32_t>(moves.size()))];
      record(move);
      world = std::move(move.world);
    }
    for (std::uint32_t rank = 0; rank < toy_ranks; ++rank) {
      if (!rules_.has_ended(world, rank) && !world.ranks[rank].blocked_on)
        records_[rank].emplace_back(wait_of(rank));
    }
    return log_of(
        [&](TestRank& own) {
          own.add(Signature{own.text("MPI_INT"), 4});
          for (const Record& record : records_[own.rank])
            std::visit([&](const auto& fields) { own.add(fields); }, record);
          if (rules_.has_ended(world, own.rank)) return own.add(MpiFinalize{line(1)});
          own.end = End{.how = End::How::stuck};
        },
        {toy_ranks, Backend::mpi});
  }

  bool has_lost_a_message() const {
    for (std::uint32_t rank = 0; rank < toy_ranks; ++rank) {
      for (const Pending& request : world.ranks[rank].requests) {
        if (rules_.op_of(rank, request).form == Op::send && !request.is_matched) return true;
      }
    }
    return false;
  }

  World world{std::vector<Process>(toy_ranks)};

 private:
  MpiWait wait_of(std::uint32_t rank) const {
    const Op::Form form = rules_.next_op(world, rank).form;
    MpiWait wait{.stack = line(9), .pick = PickId{world.ranks[rank].picks}};
    for (const std::uint32_t open : Rules::open_of(world.ranks[rank]))
      wait.requests.push_back(RequestId{open});
    if (form == Op::wait || form == Op::test) wait.requests.resize(1);
    if (wait.requests.size() > 1) wait.quorum = form == Op::wait_any ? Quorum::any : Quorum::some;
    return wait;
  }

  static Record call_of(const Op& op, std::uint32_t rank, const Pending& request) {
    const MpiCall call{line(1 + request.op % 8), none<TextId>, op.blocks};
    const Data one{SignatureId{0}, 1};
    if (op.form == Op::barrier) return MpiCollective{call, TestRank::world};
    if (op.form == Op::broadcast) {
      MpiCollective broadcast{call, TestRank::world, Flow::from_root};
      (rank == 0 ? broadcast.gives : broadcast.takes).push_back({std::nullopt, one});
      return broadcast;
    }
    const auto unless_any = [](std::uint32_t number) {
      return number == any ? std::nullopt : std::optional(number);
    };
    return MpiMessage{call,
                      id_at<MpiMessage::Action>(op.form),
                      op.is_synchronous ? SendMode::synchronous : SendMode::standard,
                      {TestRank::world, unless_any(op.peer), unless_any(op.tag)},
                      one,
                      request.pick};
  }

  void record(const Move& move) {
    std::vector<Record>& own = records_[move.rank];
    const Process& later = move.world.ranks[move.rank];
    if (move.form == Move::start)
      own.push_back(call_of(rules_.next_op(world, move.rank), move.rank, later.requests.back()));
    if (move.form == Move::complete && !world.ranks[move.rank].blocked_on)
      own.emplace_back(wait_of(move.rank));
    if (move.form == Move::match && rules_.op_of(move.rank, later.requests[move.request]).peer == any)
      own.emplace_back(MpiMatch{RequestId{move.request}, later.requests[move.request].source});
    if (move.form != Move::choose) return;
    const Answer& answer = move.world.answers.at({move.rank, PickId{later.picks - 1}});
    if (answer.positions.empty()) {
      own.emplace_back(MpiPoll{.test = wait_of(move.rank), .has_found = !answer.is_nothing});
    } else {
      own.insert(own.end(), {wait_of(move.rank), MpiChoice{answer.positions}});
    }
  }

  Rules rules_;
  Answers forced_;
  std::vector<std::vector<Record>> records_;
};

TEST(MpiSearch, FindsEachOutcomeOnceAndExactlyItsHangs) {
  std::uint64_t with_rivals = 0;
  std::uint64_t with_early_calls = 0;
  std::uint64_t hangs = 0;
  for (std::uint64_t seed = 0; seed < sample_size(800); ++seed) {
    Random random(seed);
    const Program program = random_program(random);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, listing_of(program)));
    const Truth truth = explore(program);
    mpi::Search search(10'000, seed);
    std::set<Answers> outcomes;
    for (std::optional forcings = std::vector<Forcing>(); forcings; forcings = search.next()) {
      Player player(program, *forcings);
      std::istringstream log(player.play(random));
      const ProgramJob run = lower_program(log, "job.calls", {});
      ASSERT_TRUE(search.learn(run));
      ASSERT_TRUE(outcomes.insert(player.world.answers).second);
      const Result result =
          check_scenario({.lower = [&](const Picker&) { return run.job; }, .backend = Backend::mpi},
                         {.trace = {.is_saved = false}});
      const bool can_hang = std::ranges::any_of(truth.hangs, [&](const Answers& hang) {
        return std::ranges::includes(player.world.answers, hang);
      });
      ASSERT_EQ(result.checked.properties.at(Kind::hang) == Coverage::violated, can_hang)
          << summary_of(result);
      ASSERT_EQ(result.verdict == Verdict::proved, !can_hang && !player.has_lost_a_message())
          << summary_of(result);
      hangs += can_hang ? 1 : 0;
      with_early_calls +=
          !can_hang && std::ranges::any_of(run.execution.calls, &mpi::Request::is_early) ? 1 : 0;
    }
    ASSERT_TRUE(search.is_covered());
    ASSERT_EQ(outcomes, truth.outcomes);
    with_rivals += outcomes.size() > 1 ? 1 : 0;
  }
  EXPECT_GT(with_rivals, sample_size(300));
  EXPECT_GT(with_early_calls, sample_size(40));
  EXPECT_GT(hangs, sample_size(100));
}

}  // namespace
}  // namespace rehearse::detail::call_log::toy
