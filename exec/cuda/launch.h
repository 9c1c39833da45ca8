#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "exec/cuda/kernels.h"
#include "graph/element.h"
#include "graph/view.h"

// A kernel is a plain value whose `constexpr` call does one item of the work. Items share nothing, so the
// same code runs on any number of threads.
namespace rehearse::detail::cuda {

template <class Item>
__global__ void each_item(std::int64_t count, Item item) {
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) item(i);
}

template <class Item>
inline const void* const listed_kernel =
    all_kernels().emplace_back(reinterpret_cast<const void*>(each_item<Item>));

template <class Item>
void launch(const Queue& queue, std::int64_t count, const Item& item) {
  constexpr std::int64_t block = 256;
  constexpr std::int64_t most_blocks = 4096;
  ENSURE(listed_kernel<Item> != nullptr);
  if (count == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(std::min((count + block - 1) / block, most_blocks)));
  config.blockDim = dim3(static_cast<unsigned>(std::min(count, block)));
  config.stream = queue.stream;
  require(cudaLaunchKernelEx(&config, each_item<Item>, count, item), "launch a kernel");
}

// Says where the i-th element of a shape lies in each of some views.
template <std::size_t N>
class Walk {
 public:
  // Neighbouring axes that all views go through evenly become one, which spares the device their divisions.
  Walk(const Shape& shape, const std::array<View, N>& views) {
    for (std::size_t v = 0; v < N; ++v) first_[v] = views[v].offset;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Axis next{shape[axis], {}};
      bool joins = used_ > 0;
      for (std::size_t v = 0; v < N; ++v) {
        next.strides[v] = views[v].strides[axis];
        joins = joins && next.strides[v] == axes_[used_ - 1].strides[v] * axes_[used_ - 1].length;
      }
      ENSURE(joins || used_ < axes_.size());
      if (joins) {
        axes_[used_ - 1].length *= next.length;
      } else {
        axes_[used_++] = next;
      }
    }
  }

  constexpr std::array<std::int64_t, N> operator[](std::int64_t i) const {
    std::array<std::int64_t, N> at = first_;
    for (std::size_t axis = 0; axis < used_; ++axis) {
      const std::int64_t position = axis + 1 == used_ ? i : i % axes_[axis].length;
      if (axis + 1 < used_) i /= axes_[axis].length;
      for (std::size_t v = 0; v < N; ++v) at[v] += position * axes_[axis].strides[v];
    }
    return at;
  }

 private:
  struct Axis {
    std::int64_t length;
    std::array<std::int64_t, N> strides;
  };
  std::array<std::int64_t, N> first_{};
  std::array<Axis, 32> axes_{};  // The innermost first.
  std::size_t used_ = 0;
};

// Element i of the output is a function of element i of each input.
template <class Function, class Out, class In, std::size_t N>
struct Map {
  Function function;
  Out* output;
  std::array<const In*, N> inputs;

  constexpr void operator()(std::int64_t i) const { apply(i, std::make_index_sequence<N>{}); }
  template <std::size_t... Operand>
  constexpr void apply(std::int64_t i, std::index_sequence<Operand...>) const {
    output[i] = static_cast<Out>(function(inputs[Operand][i]...));
  }
};

template <class Out, class In = Out, class Function, class... Inputs>
void map(const Queue& queue, const Function& function, const DeviceTensor& result, const Inputs&... inputs) {
  launch(
      queue, result.type.count(),
      Map<Function, Out, In, sizeof...(Inputs)>{function, result.as<Out>(), {inputs.template as<In>()...}});
}

template <class T, bool adds>
struct CopyItem {
  Walk<2> walk;
  const T* from;
  T* to;

  constexpr void operator()(std::int64_t i) const {
    const auto at = walk[i];
    to[at[1]] = adds ? element::Add{}(to[at[1]], from[at[0]]) : from[at[0]];
  }
};

template <bool adds = false>
void copy_view(const Queue& queue, const Shape& shape, const DeviceTensor& from, const View& from_view,
               const DeviceTensor& to, const View& to_view) {
  with_stored_type(to.type.dtype, [&]<class T>(T) {
    launch(queue, element_count(shape),
           CopyItem<T, adds>{{shape, {from_view, to_view}}, from.as<T>(), to.as<T>()});
  });
}

// Joins `term(total, i)` over all i below `terms`, for each total. Where totals are few, several threads
// share each one through the workspace. The order is fixed, so a result is the same in every run.
template <class Sum, class Join, class Term>
struct FoldPart {
  Term term;
  Sum start;
  std::int64_t terms;
  std::int64_t parts;

  constexpr Sum operator()(std::int64_t total, std::int64_t part) const {
    Sum sum = start;
    for (std::int64_t i = part; i < terms; i += parts) sum = Join{}(sum, static_cast<Sum>(term(total, i)));
    return sum;
  }
};

template <class Sum, class Part>
struct StorePart {
  Part part;
  Sum* sums;

  constexpr void operator()(std::int64_t i) const { sums[i] = part(i / part.parts, i % part.parts); }
};

template <class Sum, class Join, class Part, class Finish>
struct FinishFold {
  Part part;
  const Sum* sums;
  Finish finish;

  constexpr void operator()(std::int64_t total) const {
    Sum sum = part.parts == 1 ? part(total, 0) : part.start;
    for (std::int64_t i = 0; part.parts > 1 && i < part.parts; ++i)
      sum = Join{}(sum, sums[total * part.parts + i]);
    finish(total, sum);
  }
};

// The workspace's last word is left alone.
template <class Join = element::Add, class Sum, class Term, class Finish>
void fold(const Queue& queue, std::int64_t totals, std::int64_t terms, Sum start, const Term& term,
          const Finish& finish) {
  constexpr std::int64_t enough_threads = 8192;
  constexpr std::int64_t fewest_terms = 64;
  static_assert(enough_threads * sizeof(Sum) < Queue::workspace_bytes);
  using Part = FoldPart<Sum, Join, Term>;
  const Part part{term, start, terms,
                  std::max<std::int64_t>(std::min(enough_threads / totals, terms / fewest_terms), 1)};
  auto* sums = reinterpret_cast<Sum*>(queue.workspace);
  if (part.parts > 1) launch(queue, totals * part.parts, StorePart<Sum, Part>{part, sums});
  launch(queue, totals, FinishFold<Sum, Join, Part, Finish>{part, sums, finish});
}

}  // namespace rehearse::detail::cuda
