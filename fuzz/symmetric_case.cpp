#include <fmt/core.h>

#include <array>
#include <string_view>

#include "fuzz/cases.h"

namespace rehearse::detail {
namespace {

using namespace std::string_view_literals;

// Ranks stand on a grid of three axes. `at[a]` is a rank's coordinate, and `beside` gives a neighbour.
constexpr std::string_view grid_prelude =
    R"(at = [rank // stride % size for size, stride in zip(sizes, strides)]
def beside(axis, step):
    return rank + ((at[axis] + step) % sizes[axis] - at[axis]) * strides[axis]
def line(axis):
    first = rank - at[axis] * strides[axis]
    return range(first, first + sizes[axis] * strides[axis], strides[axis])
x = feed(f"x{rank}")
)";

class SymmetricWriter {
 public:
  SymmetricWriter(const Recipe::Row& settings, const CaseOptions& options) : choices_(settings) {
    backend_ = choices_.among(std::array{"mpi"sv, "nccl"sv, "gloo"sv, "nccl-lazy"sv});
    sizes_ = {2 + choices_.below(7), 1 + choices_.below(4), 1 + choices_.below(2)};
    if (options.ranks) sizes_ = {*options.ranks, 1, 1};
    ranks_ = sizes_[0] * sizes_[1] * sizes_[2];
    is_careless_ = !options.is_careful && choices_.one_in(2);
    heading_ = fmt::format(
        "version: 1\nranks: {}\nbackend: {}\nconnected: {}\nparams: {{sizes: [{}, {}, {}], strides: [1, {}, "
        "{}]}}\n"
        "groups:\n  half0: range(0, world, 2)\n  half1: range(1, world, 2)\n",
        ranks_, backend_, choices_.one_in(2), sizes_[0], sizes_[1], sizes_[2], sizes_[0],
        sizes_[0] * sizes_[1]);
    if (choices_.one_in(8)) heading_ += fmt::format("memory_limit: {}\n", 8 + 4 * choices_.below(16));
    if (choices_.one_in(8)) {
      heading_ += fmt::format("faults:\n  - slow_rank: {{rank: {}, factor: 2}}\n", choices_.below(ranks_));
      heading_ += fmt::format("  - late_host: {{rank: {}, delay: 3}}\n", choices_.below(ranks_));
    }
  }

  void add(const Recipe::Row& row) {
    choices_ = ChoiceReader(row);
    const std::uint32_t kind = choices_.below(12);
    is_planted_ = is_careless_ && !choices_.one_in(3);
    odd_ = choices_.one_in(4) ? fmt::format("at[{}] == {}", choices_.below(2), choices_.below(3))
                              : fmt::format("rank == {}", choices_.below(ranks_));
    constexpr std::array writers{
        &SymmetricWriter::kernel,     &SymmetricWriter::shift,      &SymmetricWriter::shift,
        &SymmetricWriter::shift,      &SymmetricWriter::butterfly,  &SymmetricWriter::tree,
        &SymmetricWriter::collective, &SymmetricWriter::collective, &SymmetricWriter::collective,
        &SymmetricWriter::overlap,    &SymmetricWriter::arithmetic, &SymmetricWriter::parts};
    script_ += (this->*writers[kind])();
  }

  std::string text() const {
    std::string text = heading_ + "program: |\n  ";
    for (const char c : std::string(grid_prelude) + script_) text += c == '\n' ? "\n  " : std::string(1, c);
    return text + "pass\n";
  }

 private:
  bool has_streams() const { return backend_.starts_with("nccl"); }

  // The planted fault, if there is one, is in one of a step's `count` places.
  void aim(std::uint32_t count) { target_ = is_planted_ ? choices_.below(count) : count; }
  std::string unless_odd(std::uint32_t place, std::string_view right, std::string_view wrong) const {
    return place == target_ ? fmt::format("({} if {} else {})", wrong, odd_, right) : std::string(right);
  }

  std::string kernel() {
    const std::array costs{"1"sv, "at[0]"sv, "rank * 7 % 5"sv, "0.5 * at[1]"sv};
    const std::string cost =
        choices_.one_in(3) ? fmt::format("3 if {} else 1", odd_) : std::string(choices_.among(costs));
    if (choices_.one_in(4)) return fmt::format("if {}: compute('G', x)\n", odd_);
    return fmt::format("x = compute('F', x, cost={})\n", cost);
  }

  // Makes it, and returns the variable that names it.
  std::string group_along(std::uint32_t axis) {
    std::string name = fmt::format("g{}", groups_++);
    const std::array members{"line({})"sv, "[r for r in line({})]"sv, "reversed(line({}))"sv};
    const std::string own = choices_.one_in(2) ? fmt::format("{{line({})[0]}}", axis) : "";
    script_ += fmt::format("{0} = new_group(f'{0}_{1}', {2})\n", name, own,
                           fmt::format(fmt::runtime(choices_.among(members)), axis));
    return name;
  }

  std::string shift() {
    const std::uint32_t axis = choices_.below(2);
    const std::uint32_t style = choices_.below(5);
    const bool wraps = style == 4 ? is_planted_ && choices_.one_in(2) : choices_.one_in(2);
    const int step = choices_.among(std::array{1, -1, 1, 2});
    const std::string group = choices_.one_in(5) ? ", group=" + group_along(axis) : "";
    const auto [tag, tag_from] = choices_.among(std::array{
        std::pair{"0"sv, "0"sv}, std::pair{"rank"sv, "src"sv}, std::pair{"rank % 3"sv, "src % 3"sv}});
    aim(6);
    const auto has = [&](int towards) {
      return wraps ? "True" : fmt::format("0 <= at[{0}] + {1} < sizes[{0}]", axis, towards);
    };
    const std::string mode = backend_ == "mpi" && choices_.one_in(4) ? ", mode='buffered'" : "";
    const std::string to =
        fmt::format("x, beside({}, {}){}, tag={}{}", axis, unless_odd(0, std::to_string(step), "-1"), group,
                    unless_odd(1, tag, "1"), mode);
    const std::string from = fmt::format("y, src{}, tag={}", group, tag_from);
    const std::string sends = unless_odd(2, has(step), "False");
    const std::string start =
        fmt::format("y, src = zeros({}), beside({}, {})\n", unless_odd(3, "1", "2"), axis, -step);
    const std::string send = fmt::format("if {}: send({})\n", sends, to);
    const std::string receive = fmt::format("if {}: recv({})\n", has(-step), from);
    if (style == 4 || style == 3) {
      const std::string first =
          unless_odd(4, style == 4 ? "False" : fmt::format("at[{}] % 2 == 0", axis), "True");
      return fmt::format("{0}if {1}:\n    {2}    {3}else:\n    {3}    {2}x = compute('S', x, y)\n", start,
                         first, send, receive);
    }
    const std::string post = fmt::format("if {}: hs.append(irecv({}))\n    if {}: hs.append(isend({}))\n",
                                         has(-step), from, sends, to);
    const std::string opening = style == 0 && !has_streams() ? "if True:" : "with batch() as b:";
    const std::string waits = has_streams() ? "hs[:1]" : "hs";
    return fmt::format("{}hs = []\n{}\n    {}for h in {}: wait(h)\nx = compute('S', x, y)\n", start, opening,
                       post, unless_odd(5, waits, "[]"));
  }

  std::string butterfly() {
    aim(2);
    const std::array peers{"peer = rank ^ d"sv, "peer = rank + (d if rank // d % 2 == 0 else -d)"sv,
                           "peer = rank\n    if rank & d: peer -= d\n    else: peer += d"sv};
    return fmt::format(
        "for d in {}:\n    {}\n    if peer >= world: continue\n    y = empty()\n"
        "    if {}:\n        send(x, peer)\n        recv(y, peer)\n"
        "    else:\n        recv(y, peer)\n        send(x, peer)\n    x = add(x, y)\n",
        choices_.among(std::array{"[1]"sv, "[1, 2]"sv, "[2, 4]"sv}), choices_.among(peers),
        unless_odd(0, "rank < peer", "rank > peer"));
  }

  std::string tree() {
    aim(2);
    if (choices_.one_in(4)) {
      return fmt::format(
          "if rank == 0:\n    for r in range(1, world): recv(empty(), r)\nelif {}: send(x, 0)\n",
          unless_odd(0, "True", "False"));
    }
    const bool is_upward = choices_.one_in(2);
    const std::string children = fmt::format("for child in {}:\n    if child < world: {}(y, child)\n",
                                             unless_odd(0, "[2 * rank + 1, 2 * rank + 2]", "[2 * rank + 1]"),
                                             is_upward ? "recv" : "send");
    const std::string parent =
        fmt::format("if rank > 0: {}(y, (rank - 1) // 2)\n", is_upward ? "send" : "recv");
    return "y = copy(x)\n" + (is_upward ? children + parent : parent + children) + "x = compute('T', y)\n";
  }

  std::string collective() {
    const std::uint32_t scope = choices_.below(4);
    const std::uint32_t axis = choices_.below(2);
    const std::string group = scope == 0 ? "'world'" : scope == 1 ? "f'half{rank % 2}'" : group_along(axis);
    const std::string members = scope == 0   ? "range(world)"
                                : scope == 1 ? "range(rank % 2, world, 2)"
                                             : fmt::format("line({})", axis);
    const std::array calls{"all_reduce(y, op={op}, "sv,
                           "broadcast(y, {root}, "sv,
                           "reduce(y, {root}, "sv,
                           "barrier("sv,
                           "all_gather(empty(n * len(members)), y, "sv,
                           "gather(empty(n * len(members)), y, {root}, "sv,
                           "scatter(y, zeros(n * len(members)), {root}, "sv};
    const std::string_view call = choices_.among(calls);
    const bool has_second = choices_.one_in(3);
    aim(has_second ? 8 : 5);
    const std::string opening =
        fmt::format(fmt::runtime(call), fmt::arg("op", unless_odd(0, "'sum'", "'max'")),
                    fmt::arg("root", fmt::format("members[{}]", unless_odd(1, "0", "-1"))));
    const std::string other = "hs.append(all_reduce(zeros(), async_op=True))\n";
    const std::string early = target_ >= 5 && is_planted_ ? odd_ : "False";
    return fmt::format(
        "members, n, hs = {}, {}, []\ny = zeros(n)\n{}if {}: hs.append({}group={}, async_op=True))\n{}"
        "for h in hs: wait(h)\n",
        members, unless_odd(2, "1", "2"), has_second ? fmt::format("if {}: {}", early, other) : "",
        unless_odd(3, "True", "False"), opening, group,
        has_second ? fmt::format("if not ({}): {}", early, other) : "");
  }

  // Without its wait, an access races, or is at best ordered through other ranks.
  std::string overlap() {
    aim(2);
    const std::string waits = unless_odd(0, "True", "False");
    if (has_streams()) {
      return fmt::format(
          "y = zeros()\nwith stream('side'):\n    compute('A', out=y, cost=2)\n    e = record()\n"
          "if {}: wait(e)\n{}compute('B', y)\n",
          waits, choices_.one_in(2) ? "all_reduce(zeros())\n" : "");
    }
    return fmt::format(
        "y = zeros()\nif rank ^ 1 < world:\n    h = isend(y, rank ^ 1)\n    recv(empty(), rank ^ 1)\n"
        "    if {0}: wait(h)\n    {1}compute('B', out=y)\n    if not {0}: wait(h)\n",
        waits,
        choices_.one_in(2) ? "g = isend(x, rank ^ 1)\n    recv(empty(), rank ^ 1)\n    wait(g)\n    " : "");
  }

  std::string expression(std::uint32_t depth) {
    constexpr std::array leaves{"rank"sv, "at[0]"sv, "2"sv, "at[1]"sv, "3"sv, "(rank % 3)"sv};
    constexpr std::array forms{"({} + {})"sv,
                               "({} * {})"sv,
                               "({} // (1 + abs({})))"sv,
                               "({} ^ {})"sv,
                               "min({}, {})"sv,
                               "int({} < {})"sv,
                               "({} or {})"sv,
                               "({} and -{})"sv,
                               "({} if rank % 2 else {})"sv,
                               "[{}, {}][rank % 2]"sv,
                               "sorted([{}, {}])[0]"sv,
                               "len(f'{{rank}}.' + str({} - {}))"sv,
                               "int({} in [1, {}])"sv,
                               "divmod({}, 2 + abs({}))[1]"sv,
                               "len(range({}, {}))"sv,
                               "int((1, {}) == (1, {}))"sv,
                               "{{0: {}, 1: {}}}[rank & 1]"sv,
                               "int(not {} - {})"sv,
                               "round({} / 2 + {})"sv};
    if (depth == 0) return std::string(choices_.among(leaves));
    const std::string_view form = choices_.among(forms);
    const std::string first = expression(depth - 1);
    return fmt::format(fmt::runtime(form), first, expression(choices_.below(depth)));
  }

  std::string arithmetic() {
    const std::array uses{"x = compute('E', x, cost=v % 7)\n"sv, "if v % 2: compute('E')\n"sv,
                          "w = 1\nif v > 2: w += v\nelif v: w = 0\ncompute('E', cost=w)\n"sv,
                          "for _ in range(v % 3): compute('E', zeros(1 + v % 2))\n"sv};
    const std::string_view use = choices_.among(uses);
    return fmt::format("v = {}\n{}", expression(2), use);
  }

  std::string parts() {
    aim(3);
    if (choices_.one_in(2)) {
      return fmt::format(
          "y = empty(2)\ncompute('L', x, out=y[:1])\nif {}: compute('R', out=y[1:])\nfetch('y', y)\n",
          unless_odd(0, "True", "False"));
    }
    return fmt::format(
        "y, k = zeros(len(range(rank % 2, world, 2))), {}\n"
        "all_gather(y, y[k:k + 1], group=f'half{{rank % 2}}')\n",
        unless_odd(1, "rank // 2", "0"));
  }

  ChoiceReader choices_;
  std::string_view backend_;
  std::array<std::uint32_t, 3> sizes_{};
  std::uint32_t ranks_ = 0;
  bool is_careless_ = false;
  std::uint32_t groups_ = 0;
  std::string heading_;
  std::string script_;
  // Of the step that is being written.
  bool is_planted_ = false;
  std::string odd_;  // The condition that picks the odd ranks.
  std::uint32_t target_ = 0;
};

}  // namespace

Case symmetric_case(const Recipe& recipe, const CaseOptions& options) {
  constexpr std::size_t most_steps = 5;
  SymmetricWriter writer(recipe.settings, options);
  const std::size_t steps = std::min(recipe.steps.size(), 1 + recipe.steps.size() % most_steps);
  for (const Recipe::Row& row : std::span(recipe.steps).first(steps)) writer.add(row);
  return {writer.text()};
}

}  // namespace rehearse::detail
