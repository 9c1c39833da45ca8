#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "fuzz/cases.h"
#include "plan/rules.h"

namespace rehearse::detail {
namespace {

// All ranks follow one order of the whole job, and wait for a call before they touch its buffer again. That
// alone makes a program right.
class ProgramWriter {
 public:
  ProgramWriter(ChoiceReader& settings, const CaseOptions& options)
      : ranks_(options.ranks.value_or(2 + settings.below(2))),
        backend_(id_at<Backend>(settings.below(4))),
        is_careless_(!options.is_careful && settings.one_in(2)),
        layout_(choose_layout(settings)),
        scripts_(ranks_) {}

  void add_step(ChoiceReader& choices) {
    const std::uint32_t kind = choices.below(8);
    const std::uint32_t a = choices.below(ranks_);
    const std::uint32_t b = (a + 1 + choices.below(ranks_ - 1)) % ranks_;
    const std::uint32_t i = choices.below(buffers);
    const std::uint32_t j = choices.below(buffers);
    const char* group = a + b == 1 && choices.one_in(2) ? "pair" : "world";
    if (kind <= 1) {
      add_kernel(a, i, j, choices);
    } else if (kind <= 4) {
      call(a, {i}, fmt::format("send(x[{}], {}, group='{}'", i, b, group), choices);
      call(b, {j}, fmt::format("recv(x[{}], {}, group='{}'", j, a, group), choices);
      reference_ += fmt::format("  x[{}][{}] = x[{}][{}]\n", b, j, a, i);
    } else if (kind == 5) {
      add_swap(a, b, i, choices);
    } else if (kind == 6) {
      add_collective(a, i, choices);
    } else if (is_careless_ && choices.one_in(2)) {
      put(a, choices.among(std::array{"x = any_order(x)", "for y in any_order(x): fetch(f'z{rank}', y)"}),
          choices);
      if (scripts_[a].lines.back().starts_with("for"))
        reference_ += fmt::format("  for y in x[{0}]: fetch('z{0}', y, ranks=[{0}])\n", a);
    } else {
      put(a, choices.among(std::array{"synchronize()", "compute(choose(['A', 'B']))", "wait(record())"}),
          choices);
    }
  }

  Case finish() && {
    std::string text =
        fmt::format("version: 1\nranks: {}\nbackend: {}\ngroups: {{pair: [0, 1]}}\nprogram: |\n", ranks_,
                    name_of(backend_));
    const std::string make_buffers =
        fmt::format("  def buffers(r):\n    flat = feed(f'a{{r}}', 4)\n    return {}\n", layout_);
    text += make_buffers + "  x = buffers(rank)\n";
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      ChoiceReader careful({});
      settle(rank, {0, 1}, careful);
      text += fmt::format("  if rank == {}:\n    h = [record()] * {}\n", rank, scripts_[rank].handles);
      for (const std::string& line : scripts_[rank].lines) text += "    " + line + "\n";
    }
    text += "  fetch(f'y{rank}', concat(x[0], x[1]))\nreference: |\n" + make_buffers +
            "  x = [buffers(r) for r in range(world)]\n";
    text += reference_ + "  for r in range(world): fetch(f'y{r}', concat(x[r][0], x[r][1]), ranks=[r])\n";
    return {text, !is_careless_};
  }

 private:
  static constexpr std::uint32_t buffers = 2;
  using Buffers = std::initializer_list<std::uint32_t>;

  struct Script {
    std::vector<std::string> lines;
    std::uint32_t handles = 0;
    std::array<std::optional<std::uint32_t>, buffers> busy_until;
  };

  // Where a rank's two buffers lie. Only MPI's calls take strides, and only a careless program has an
  // overlap.
  std::string_view choose_layout(ChoiceReader& settings) const {
    const std::uint32_t layout = settings.below(is_careless_ ? 5 : 4);
    const bool has_strides = backend_ == Backend::mpi;
    if (layout < 2) return "[feed(f'a{r}', 2), feed(f'b{r}', 2)]";
    if (layout == 4) return has_strides ? "[flat[::2], flat[1:3]]" : "[flat[:2], flat[1:3]]";
    return layout == 3 && has_strides ? "[flat[::2], flat[1::2]]" : "[flat[:2], flat[2:]]";
  }

  void put(std::uint32_t rank, const std::string& line, ChoiceReader& choices) {
    std::vector<std::string>& lines = scripts_[rank].lines;
    const bool jumps_the_queue = is_careless_ && choices.one_in(5) && !lines.empty();
    lines.insert(jumps_the_queue ? lines.end() - 1 : lines.end(), line);
  }

  void settle(std::uint32_t rank, Buffers touched, ChoiceReader& choices) {
    for (const std::uint32_t buffer : touched) {
      const auto handle = std::exchange(scripts_[rank].busy_until[buffer], std::nullopt);
      if (handle && !(is_careless_ && choices.one_in(3)))
        scripts_[rank].lines.push_back(fmt::format("wait(h[{}])", *handle));
    }
  }

  std::string new_handle(std::uint32_t rank, Buffers touched) {
    Script& script = scripts_[rank];
    for (const std::uint32_t buffer : touched) script.busy_until[buffer] = script.handles;
    return fmt::format("h[{}]", script.handles++);
  }

  // `opening` lacks its closing bracket.
  void call(std::uint32_t rank, Buffers touched, const std::string& opening, ChoiceReader& choices,
            std::optional<bool> is_asynchronous = {}) {
    settle(rank, touched, choices);
    if (!is_asynchronous.value_or(choices.one_in(2))) return put(rank, opening + ")", choices);
    const bool is_message = opening.starts_with("send") || opening.starts_with("recv");
    put(rank,
        fmt::format("{} = {}", new_handle(rank, touched),
                    is_message ? "i" + opening + ")" : opening + ", async_op=True)"),
        choices);
  }

  void add_kernel(std::uint32_t rank, std::uint32_t from, std::uint32_t to, ChoiceReader& choices) {
    const bool is_exact = choices.one_in(3);
    const auto kernel = [&](const std::string& x) {
      return fmt::format("{0}{1}[{2}], {1}[{3}]", is_exact ? "add(" : "compute('K', ", x, from, to);
    };
    const std::string line = fmt::format("{}, out=x[{}])", kernel("x"), to);
    settle(rank, {from, to}, choices);
    if (has_streams(backend_) && choices.one_in(3)) {
      put(rank,
          fmt::format("ready = record()\n    with stream('side'): wait(ready); {}; {} = record()", line,
                      new_handle(rank, {from, to})),
          choices);
    } else {
      put(rank, line, choices);
    }
    reference_ += fmt::format("  x[{}][{}] = {})\n", rank, to, kernel(fmt::format("x[{}]", rank)));
  }

  void add_swap(std::uint32_t a, std::uint32_t b, std::uint32_t sent, ChoiceReader& choices) {
    // A lazy group's first batch needs all of its members.
    if (backend_ == Backend::nccl_lazy && ranks_ > 2 && !std::exchange(has_world_met_, true)) {
      for (std::uint32_t rank = 0; rank < ranks_; ++rank) put(rank, "barrier()", choices);
    }
    for (const auto& [rank, peer] : {std::pair(a, b), std::pair(b, a)}) {
      settle(rank, {0, 1}, choices);
      put(rank, fmt::format("with batch(): send(x[{0}], {2}); recv(x[{1}], {2})", sent, 1 - sent, peer),
          choices);
    }
    reference_ +=
        fmt::format("  x[{0}][{3}], x[{1}][{3}] = x[{1}][{2}], x[{0}][{2}]\n", a, b, sent, 1 - sent);
  }

  void add_collective(std::uint32_t root, std::uint32_t buffer, ChoiceReader& choices) {
    const std::string name = choices.among(std::array{"all_reduce", "broadcast", "reduce"});
    const bool is_of_pair = root < 2 && choices.one_in(2);
    const std::uint32_t members = is_of_pair ? 2 : ranks_;
    const std::string opening =
        fmt::format("{}(x[{}]{}, group='{}'", name, buffer,
                    name == "all_reduce" ? "" : fmt::format(", {}", root), is_of_pair ? "pair" : "world");
    std::string result = fmt::format("x[{}][{}]", root, buffer);
    // MPI pairs a blocking collective only with blocking ones.
    const auto is_asynchronous =
        backend_ == Backend::mpi && !is_careless_ ? std::optional(choices.one_in(2)) : std::nullopt;
    std::string refills;
    for (std::uint32_t rank = 0; rank < members; ++rank) {
      call(rank, {buffer}, opening, choices, is_asynchronous);
      if (rank != root && name == "reduce" && backend_ == Backend::gloo) {
        settle(rank, {buffer}, choices);
        put(rank, fmt::format("fill(x[{}], 'fresh')", buffer), choices);
        refills += fmt::format("  x[{}][{}] = feed('fresh', 2)\n", rank, buffer);
      }
      if (rank != root && name != "broadcast")
        result = fmt::format("add({}, x[{}][{}])", result, rank, buffer);
    }
    reference_ +=
        fmt::format("  result = {}\n  for r in {}: x[r][{}] = result\n", result,
                    name == "reduce" ? fmt::format("[{}]", root) : fmt::format("range({})", members),
                    buffer) +
        refills;
  }

  std::uint32_t ranks_;
  Backend backend_;
  bool is_careless_;
  std::string_view layout_;
  bool has_world_met_ = false;
  std::vector<Script> scripts_;
  std::string reference_;
};

}  // namespace

Case program_case(const Recipe& recipe, const CaseOptions& options) {
  ChoiceReader settings(recipe.settings);
  ProgramWriter writer(settings, options);
  for (const Recipe::Row& row : recipe.steps) {
    ChoiceReader choices(row);
    writer.add_step(choices);
  }
  return std::move(writer).finish();
}

}  // namespace rehearse::detail
