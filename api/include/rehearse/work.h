#pragma once

#include <rehearse/logical_graph.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rehearse::planning {

// Names a buffer or a view to the task graph that made it. One that is made by default names none.
class Buffer {
 public:
  int rank() const { return rank_; }
  const Shape& shape() const { return shape_; }

 private:
  friend struct rehearse::Internals;
  std::shared_ptr<const void> owner_;
  std::uint32_t position_ = 0;
  int rank_ = 0;
  Shape shape_;
};

// A part of a feed, a reader, a variable or a constant.
struct InputPart {
  std::string name{};
  Box box{};  // Without one, it is the first elements, as many as the buffer holds.
  // For a task that acts once for each micro-batch: how far along axis 0 the box moves from act to act.
  std::int64_t rows_per_act = 0;
};

// A box of one of a kernel's inputs, and where that begins in the output.
struct Piece {
  // An input that takes n values for each act of the task counts as n, one for each value.
  std::size_t input = 0;
  Box from{};
  Shape to{};
};

// Calls pair by position among those with the same group and tag. The strings take the names that a `tasks`
// script does.
struct MessageOptions {
  std::string group = "world";
  std::int64_t tag = 0;
  std::string mode = "standard";  // Of a send under `mpi`, which also has "synchronous" and "buffered".
  bool accepts_less = false;      // Of a receive, as is the next.
  bool wildcard = false;
  std::string traffic = "messages";
};

struct CollectiveOptions {
  std::string group = "world";
  std::int64_t tag = 0;
  std::string op = "sum";
  bool nonblocking = false;
  // For an uneven all-to-all: how many elements go to each member, and how many come from each.
  std::vector<std::int64_t> splits{};
  std::vector<std::int64_t> out_splits{};
  std::string traffic = "collectives";
};

// What a task does at each act. Each function is the call of that name in a `tasks` script, so `compile`
// shows how `rehearse`'s own plans use them.
class Work {
 public:
  // Some function of which only the name is known, and five that the checker knows exactly.
  static Work compute(const std::string& name, const std::vector<Buffer>& inputs,
                      const std::vector<Buffer>& outputs);
  static Work add(const Buffer& a, const Buffer& b, const Buffer& out);
  static Work scale(const Buffer& x, std::int64_t factor, std::int64_t divisor, const Buffer& out);
  static Work copy(const Buffer& x, const Buffer& out);
  static Work concat(const std::vector<Buffer>& inputs, const Buffer& out);
  static Work part(const Buffer& x, std::int64_t position, const Buffer& out);

  static Work feed(const InputPart& input, const Buffer& out);
  static Work fetch(const std::string& name, const Buffer& x);

  // These two are for the plan of a logical graph. `rearrange` starts from zeros, adds each piece, and
  // divides. So it slices, pads, assembles and sums.
  static Work op(const Op& applied, const std::vector<Buffer>& inputs, const Buffer& out);
  static Work rearrange(const std::vector<Buffer>& inputs, const std::vector<Piece>& pieces,
                        const Buffer& out, std::int64_t divisor = 1);

  // This kernel, but adding to its output. Where several acts make one value, the first starts afresh.
  Work accumulating() const;

  // A message without a buffer is a signal. Those of a batch start together and finish together.
  static Work send(const std::optional<Buffer>& x, int to, const MessageOptions& options = {});
  static Work recv(const std::optional<Buffer>& out, int from, const MessageOptions& options = {});
  static Work batch(const std::vector<Work>& messages);

  // Members' blocks are equal, and stacked on axis 0 in the group's order.
  static Work all_reduce(const Buffer& x, const Buffer& out, const CollectiveOptions& options = {});
  static Work all_gather(const Buffer& x, const Buffer& out, const CollectiveOptions& options = {});
  static Work reduce_scatter(const Buffer& x, const Buffer& out, const CollectiveOptions& options = {});
  static Work all_to_all(const Buffer& x, const Buffer& out, const CollectiveOptions& options = {});
  // The root of a broadcast reads its buffer, and the others write theirs. Only a root has an optional
  // buffer.
  static Work broadcast(const Buffer& x, int root, const CollectiveOptions& options = {});
  static Work reduce(const Buffer& x, const std::optional<Buffer>& out, int root,
                     const CollectiveOptions& options = {});
  static Work gather(const Buffer& x, const std::optional<Buffer>& out, int root,
                     const CollectiveOptions& options = {});
  static Work scatter(const std::optional<Buffer>& x, const Buffer& out, int root,
                      const CollectiveOptions& options = {});
  static Work barrier(const CollectiveOptions& options = {});
  static Work new_group(const CollectiveOptions& options = {});

  // Only waits for its edges. No access may count on a `transient` wait for its order.
  static Work wait(bool transient = false);
  static Work free(const Buffer& x);

 private:
  friend struct rehearse::Internals;
  struct State;
  explicit Work(State state);

  std::shared_ptr<const State> state_;
};

}  // namespace rehearse::planning
