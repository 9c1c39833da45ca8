// Tensors whose values the script states. None of them is trained.
#include "formats/scenario/graph/host.h"

namespace rehearse::detail::graph_script {
namespace {

// Without a dtype, floats are f32, as in PyTorch.
Tensor in_dtype(const Tensor& literal, const Call& call, std::size_t dtype) {
  return cast_tensor(literal,
                     dtype_at(call, dtype, literal.dtype() == DType::f64 ? DType::f32 : literal.dtype()));
}

}  // namespace

DType dtype_at(const Call& call, std::size_t parameter, DType fallback) {
  if (!call.has(parameter)) return fallback;
  const auto dtype = id_at<DType>(position_among(dtype_names(), call.text(parameter), "dtype", {}));
  check_type({dtype, {}});
  return dtype;
}

Tensor literal_at(const Call& call, std::size_t parameter, std::string_view expected) {
  Shape shape;
  script::Values level({call[parameter]}, &call.heap);
  while (!level.empty() && script::items_of(level.front())) {
    const std::size_t length = script::items_of(level.front())->size();
    script::Values inner(&call.heap);
    for (const Value& row : level) {
      const script::Values* const items = script::items_of(row);
      if (!items || items->size() != length) call.refuse(parameter, "nested lists of equal lengths");
      inner.insert(inner.end(), items->begin(), items->end());
    }
    shape.push_back(static_cast<std::int64_t>(length));
    check_type({DType::f64, shape});
    level = std::move(inner);
  }
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  for (const Value& item : level) {
    const std::optional<double> number = script::as_number(item);
    if (!number) call.refuse(parameter, expected);
    reals.push_back(*number);
    if (const auto integer = script::as_integer(item)) integers.push_back(*integer);
  }
  if (level.empty() || integers.size() != reals.size()) return tensor_of(shape, reals);
  const Tensor exact = tensor_of(shape, integers);
  return std::ranges::all_of(level, script::is<bool>) ? cast_tensor(exact, DType::boolean) : exact;
}

void Host::define_constants() {
  define("constant(value, dtype=)", [this](const Call& call) {
    return tensor(
        builder_.constant(in_dtype(literal_at(call, 0, "a number or nested lists of numbers"), call, 1)));
  });
  define("full(shape|size, value|fill_value, dtype=)", [this](const Call& call) {
    if (!script::as_number(call[1])) call.refuse(1, "a number");
    return tensor(
        filled_with(builder_, integers_at(call, 0), in_dtype(literal_at(call, 1, "a number"), call, 2)));
  });
  const auto define_filled = [this](std::string_view declaration, double number) {
    define(declaration, [this, number](const Call& call) {
      const Tensor value = in_dtype(tensor_of({}, std::vector{number}), call, 1);
      return tensor(filled_with(builder_, integers_at(call, 0), value));
    });
  };
  define_filled("zeros(shape|size, dtype=)", 0);
  define_filled("ones(shape|size, dtype=)", 1);
  define("arange(start, stop|end=, step=, *, dtype=)", std::bind_front(&Host::arange, this));
}

Value Host::arange(const Call& call) {
  const std::size_t stop = call.has(1) ? 1 : 0;
  const bool is_real_range =
      script::is<double>(call[0]) || script::is<double>(call[1]) || script::is<double>(call[2]);
  const NodeId range = is_real_range ? real_range(builder_, stop == 1 ? call.number(0) : 0, call.number(stop),
                                                  call.has(2) ? call.number(2) : 1)
                                     : integer_range(builder_, stop == 1 ? call.integer(0) : 0,
                                                     call.integer(stop), call.has(2) ? call.integer(2) : 1);
  return tensor(cast_to(builder_, range, dtype_at(call, 3, is_real_range ? DType::f32 : DType::i64)));
}

}  // namespace rehearse::detail::graph_script
