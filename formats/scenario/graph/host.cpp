#include "formats/scenario/graph/host.h"

#include <algorithm>

#include "base/error.h"
#include "formats/scenario/graph/graph_script.h"
#include "graph/optimizer.h"

namespace rehearse::detail {
namespace graph_script {
namespace {

using script::is;

bool is_sequence(Value value) { return script::items_of(value) || is<const script::Range*>(value); }

// Nothing unless it is a sequence of ints.
std::optional<Shape> integers_in(script::Heap& heap, Value value) {
  if (!is_sequence(value)) return std::nullopt;
  Shape integers;
  for (const Value& item : script::collect(heap, value)) {
    if (!is<std::int64_t>(item)) return std::nullopt;
    integers.push_back(item.get<std::int64_t>());
  }
  return integers;
}

TensorType type_at(const Call& call, std::size_t shape, std::size_t dtype) {
  if (!call.has(dtype)) return {DType::f32, integers_at(call, shape)};
  return {id_at<DType>(position_among(dtype_names(), call.text(dtype), "dtype", {})),
          integers_at(call, shape)};
}

// A number, or nested lists of numbers. Ints stay exact unless there is a float among them.
Tensor literal_at(const Call& call, std::size_t parameter) {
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
    if (!number) call.refuse(parameter, "\"random\", a number or nested lists of numbers");
    reals.push_back(*number);
    if (const auto integer = script::as_integer(item)) integers.push_back(*integer);
  }
  return integers.size() == reals.size() ? tensor_of(shape, integers) : tensor_of(shape, reals);
}

}  // namespace

class Host::PlacementBlock final : public script::Object {
 public:
  PlacementBlock(GraphBuilder& builder, PlacementId placement, script::Heap& heap)
      : current_(builder.context.placement), placement_(placement), outer_(&heap) {}

  std::string_view type_name() const override { return "placement"; }
  bool is_handle() const override { return true; }

  std::optional<Value> enter() override {
    outer_.push_back(std::exchange(current_, placement_));
    return script::None{};
  }

  void exit() override {
    current_ = outer_.back();
    outer_.pop_back();
  }

 private:
  PlacementId& current_;
  PlacementId placement_;
  std::pmr::vector<PlacementId> outer_;  // A script may enter the same block inside itself.
};

Shape integers_at(const Call& call, std::size_t parameter) {
  if (is<std::int64_t>(call[parameter])) return {call.integer(parameter)};
  const std::optional<Shape> integers = integers_in(call.heap, call[parameter]);
  if (!integers) call.refuse(parameter, "a list of ints");
  return *integers;
}

Host::Host(const script::Script& script, const Setting& setting, GraphBuilder builder)
    : setting_(setting), builder_(std::move(builder)), heap_(setting.limits), interpreter_(script, heap_) {
  define("placement(ranks)", std::bind_front(&Host::placement, this));
  define("feed(name, shape, dtype=, layout=)",
         [this](const Call& call) { return batch_input(call, &GraphBuilder::feed); });
  define("reader(name, shape, dtype=, layout=)",
         [this](const Call& call) { return batch_input(call, &GraphBuilder::reader); });
  define("variable(name, shape, init=, layout=, dtype=)", std::bind_front(&Host::variable, this));
  define("fetch(name, x)", std::bind_front(&Host::fetch, this));
  define("minimize(loss, optimizer=, lr=, *, momentum=, weight_decay=, betas=, eps=)",
         std::bind_front(&Host::minimize, this));
  define_method("to(x, layout)", [this](const Call& call) {
    if (!call.has(1)) call.refuse(1, "a layout such as \"B\"");
    return tensor(builder_.to(node_at(call, 0), layout_at(call, 1)));
  });
  define_operators();
  interpreter_.withhold("rank", "a `graph` has no `rank`: it runs once, and `placement` says who does what");
}

Graph Host::run() && {
  interpreter_.run(setting_.variables);
  return std::move(builder_).finish();
}

const script::Native& Host::define(std::string_view declaration, Function function) {
  const script::Native& native =
      functions_.emplace_back(declaration, [this, body = std::move(function)](const Call& call) {
        return at(call.site, [&] { return body(call); });
      });
  interpreter_.define(native);
  return native;
}

Value Host::at(const script::CallSite& site, const std::function<Value()>& build) {
  const std::size_t node_count = builder_.graph().nodes.size();
  builder_.context.location = site.location;
  try {
    const Value result = build();
    // About as much again hangs off a node.
    heap_.budget.spend_keeping((builder_.graph().nodes.size() - node_count) * 2 * sizeof(Graph::Node));
    return result;
  } catch (const InputError& error) {
    if (error.place().source) throw;
    throw script::Fault{error.cause()};
  }
}

Layout Host::layout_at(const Call& call, std::size_t parameter) const {
  if (!call.has(parameter)) return {};
  if (is<const script::String*>(call[parameter]))
    return builder_.on_every_axis(axis_layout_named(call.text(parameter)));
  const script::Values* const entries = script::items_of(call[parameter]);
  if (!entries || entries->empty() || !std::ranges::all_of(*entries, is<const script::String*>))
    call.refuse(parameter, "a layout such as \"S0\", or a list with one for each mesh axis");
  Layout layout;
  for (const Value& entry : *entries)
    layout.push_back(axis_layout_named(script::as<const script::String>(entry)->text));
  return layout;
}

Value Host::placement(const Call& call) {
  if (call.site.is_discarded) fail("`placement` does nothing by itself; write `with placement(...):`");
  const script::Values* const rows = script::items_of(call[0]);
  const bool is_mesh = rows && !rows->empty() && is_sequence(rows->front());
  Placement placement;
  for (const Value& row : is_mesh ? *rows : script::Values({call[0]}, &call.heap)) {
    const std::optional<Shape> ranks = integers_in(call.heap, row);
    if (!ranks) call.refuse(0, "a list of ranks, or a list of such lists for a mesh");
    if (!placement.mesh.empty() && placement.mesh[0] != std::ssize(*ranks))
      fail("the rows of a placement must be equally long, but have {} and {} ranks", placement.mesh[0],
           ranks->size());
    placement.mesh = {std::ssize(*ranks)};
    for (const std::int64_t rank : *ranks) {
      if (rank < 0 || rank >= setting_.rank_count)
        fail("the placement names rank {}, but the ranks are 0 to {}", rank, setting_.rank_count - 1);
      placement.ranks.push_back(id_at<Rank>(static_cast<std::size_t>(rank)));
    }
  }
  if (is_mesh) placement.mesh.insert(placement.mesh.begin(), std::ssize(*rows));
  return heap_.make<PlacementBlock>(builder_, builder_.placement(placement), heap_);
}

Value Host::batch_input(const Call& call, decltype(&GraphBuilder::feed) add) {
  const std::string name(call.text(0));
  const TensorType type = type_at(call, 1, 2);
  return tensor((builder_.*add)(name, type, layout_at(call, 3)));
}

Value Host::variable(const Call& call) {
  const std::string name(call.text(0));
  const TensorType type = type_at(call, 1, 4);
  const bool is_random = !call.has(2) || (is<const script::String*>(call[2]) && call.text(2) == "random");
  const std::optional<Tensor> first_value = is_random ? std::nullopt : std::optional(literal_at(call, 2));
  return tensor(builder_.variable(name, type, first_value, layout_at(call, 3)));
}

Value Host::fetch(const Call& call) {
  const std::string name(call.text(0));
  builder_.fetch(name, node_at(call, 1));
  return script::None{};
}

Value Host::minimize(const Call& call) {
  Optimizer optimizer;
  if (call.has(1)) optimizer.method = optimizer_named(call.text(1));
  if (call.has(2)) optimizer.lr = call.number(2);
  if (call.has(3)) optimizer.momentum = call.number(3);
  if (call.has(4)) optimizer.weight_decay = call.number(4);
  if (optimizer.method != Optimizer::Method::adamw && (call.has(5) || call.has(6)))
    fail("`betas` and `eps` are settings of adamw only");
  if (call.has(5)) {
    const script::Values* const betas = script::items_of(call[5]);
    const bool is_pair = betas && betas->size() == 2;
    const std::optional<double> first = is_pair ? script::as_number(betas->front()) : std::nullopt;
    const std::optional<double> second = is_pair ? script::as_number(betas->back()) : std::nullopt;
    if (!first || !second) call.refuse(5, "two numbers");
    optimizer.beta1 = *first;
    optimizer.beta2 = *second;
  }
  if (call.has(6)) optimizer.eps = call.number(6);
  detail::minimize(builder_, node_at(call, 0), optimizer);
  return script::None{};
}

}  // namespace graph_script

Graph build_graph(const script::Script& script, const Setting& setting, std::uint32_t steps,
                  std::uint32_t microbatches) {
  return graph_script::Host(script, setting, GraphBuilder(setting.rank_count, steps, microbatches)).run();
}

}  // namespace rehearse::detail
