// A run in lockstep gives each instance what its own run would, and parts them only where it must.
#include "script/lockstep.h"

#include <gmock/gmock.h>

#include <numeric>

#include "script/format.h"
#include "script/interpreter.h"
#include "script/parse.h"

namespace rehearse::detail::script {
namespace {

constexpr std::size_t instance_count = 24;

// Runs a script whose last line is a list of expressions, and keeps their text for each instance.
class Instances {
 public:
  explicit Instances(std::string text)
      : script_(parsed(text.insert(text.rfind('\n') + 1, "show(") + ")")), interpreter_(*script_, heap_) {
    interpreter_.define(show_);
  }

  std::vector<std::string> one_by_one() {
    for (std::uint64_t rank = 0; rank < instance_count; ++rank) {
      ranks_ = {rank};
      interpreter_.run({{{"rank", {static_cast<std::int64_t>(rank)}}}});
    }
    return shown_;
  }

  std::vector<std::string> in_lockstep() {
    std::vector<std::vector<std::uint64_t>> open(1, std::vector<std::uint64_t>(instance_count));
    std::iota(open[0].begin(), open[0].end(), 0);
    while (!open.empty()) {
      ranks_ = std::move(open.back());
      open.pop_back();
      std::uint64_t work = 1'000'000;
      try {
        Lockstep lockstep(heap_, ranks_.size(), work, 1'000'000);
        interpreter_.run({}, lockstep, "rank", lockstep.integers(ranks_));
        ++whole_runs;
      } catch (const Split& split) {
        const std::size_t first = open.size();
        open.resize(first + split.parts.size());
        for (std::size_t i = 0; i < ranks_.size(); ++i)
          open[first + split.parts.part_of[i]].push_back(ranks_[i]);
      }
    }
    return shown_;
  }

  std::size_t whole_runs = 0;

 private:
  static std::shared_ptr<const Script> parsed(const std::string& text) {
    return parse_script({std::make_shared<const Source>("s", text), text}, {});
  }

  Value show(const Call& call) {
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      std::string& text = shown_[ranks_[i]] = "";
      for (const Value value : call.rest()) text += shown(heap_, value_at(value, i)) + " ";
    }
    return None{};
  }

  std::shared_ptr<const Script> script_;
  Heap heap_{Limits{}};
  Interpreter interpreter_;
  Native show_{"show(*values)", [this](const Call& call) { return show(call); }};
  std::vector<std::uint64_t> ranks_;
  std::vector<std::string> shown_ = std::vector<std::string>(instance_count);
};

void expect_runs(std::size_t runs, const std::string& text) {
  Instances together(text);
  EXPECT_EQ(together.in_lockstep(), Instances(text).one_by_one()) << text;
  EXPECT_EQ(together.whole_runs, runs) << text;
}

TEST(Lockstep, LooksTheRankUpInADict) {
  expect_runs(1, "d = {r: r * r for r in range(24)}\nd[rank], d.get(rank), d.get(rank + 9, -rank)");
  expect_runs(1, "d = {3: 0, 5.0: 0, '7': 0}\nrank in d, rank not in d.keys(), str(rank) in d");
  expect_runs(2, "d = {3: 'a', 5: 'b'}\nd.get(rank)");
  expect_runs(1, "d = {3: 1}\nbefore = rank in d\nd[4] = 2\nbefore, rank in d, d.get(rank, 0)");
  expect_runs(2, "d = {3: rank + 1}\nd.get(rank, 0)");
}

TEST(Lockstep, PartsWhereTheRankIsStoredAsAKey) {
  expect_runs(instance_count, "d = {}\nd[rank] = 1\n3 in d");
  expect_runs(3, "d = {0: 5}\nd.setdefault(rank % 3, 7), len(d)");
  expect_runs(3, "d = {0: 5}\nd.pop(rank % 3, 7), len(d)");
}

TEST(Lockstep, GathersTuplesButNotLists) {
  expect_runs(1, "d = {r: (r // 4, ('a', r % 4)) for r in range(24)}\nx, (y, z) = d[rank]\nx, y, z");
  expect_runs(1, "a, b = (1, 'x') if rank % 2 else (2, 'y')\na, b");
  expect_runs(2, "t = [(1,), (2, 3)][rank % 2]\nlen(t), t[-1]");
  expect_runs(2, "rows = [[1], [2]]\nrows[rank % 2].append(0)\nlen(rows[0])");
  expect_runs(2, "ts = [(float('nan'), 1), (0.5, 2)]\nts[rank % 2] == ts[0]");
}

TEST(Lockstep, FormatsTheRank) {
  expect_runs(
      1, "'%d' % rank, 'a%d_%s%%' % (rank, rank / 2), '%03d|%-4s|%x|%r' % (rank, rank, rank, str(rank))");
  expect_runs(1, "'%d %d' % (rank / 5, rank > 3), '%s' % (rank > 3)");
  expect_runs(1, "'{}{{}}{}'.format(rank, 1), '{0:02d} {n:>5} {0}'.format(rank, n=f'r{rank}')");
  expect_runs(1, "f'{rank:03d} {rank:3d} {rank / 3:.2f} {rank!s:<3} {str(rank)!r}', format(rank, 'b')");
  expect_runs(1, "name = f'{rank:x}' if rank % 2 else 'even'\nname");
  expect_runs(1, "'_'.join(['g', str(rank)]), str(rank).zfill(3), f'r{rank}'.endswith('1'), chr(65 + rank)");
  expect_runs(2, "f'{1:{rank % 2 + 2}}'");
  expect_runs(2, "len(f'a{rank % 2}b'.split('1'))");
}

TEST(Lockstep, KnowsTheTypeOfTheRank) {
  expect_runs(1, "isinstance(rank, int), isinstance(rank / 2, (int, str)), isinstance(rank > 1, int)");
}

TEST(Lockstep, JoinsEqualValuesThatLieFarApart) {
  expect_runs(5, "d = {}\nd[rank * 7 % 5 * 1000003 - 2**40] = 1\nlist(d)");
}

}  // namespace
}  // namespace rehearse::detail::script
