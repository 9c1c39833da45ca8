#include "formats/scenario/graph/host.h"

#include <algorithm>

#include "base/error.h"
#include "formats/scenario/graph/graph_script.h"

namespace rehearse::detail {
namespace graph_script {
namespace {

using script::is;

TensorType type_at(const Call& call, std::size_t shape, std::size_t dtype) {
  return {dtype_at(call, dtype, DType::f32), integers_at(call, shape)};
}

}  // namespace

bool is_sequence(Value value) { return script::items_of(value) || is<const script::Range*>(value); }

std::optional<Shape> integers_in(script::Heap& heap, Value value) {
  if (!is_sequence(value)) return std::nullopt;
  Shape integers;
  for (const Value& item : script::collect(heap, value)) {
    if (!is<std::int64_t>(item)) return std::nullopt;
    integers.push_back(item.get<std::int64_t>());
  }
  return integers;
}

Shape integers_at(const Call& call, std::size_t parameter) {
  if (is<std::int64_t>(call[parameter])) return {call.integer(parameter)};
  const std::optional<Shape> integers = integers_in(call.heap, call[parameter]);
  if (!integers) call.refuse(parameter, "a list of ints");
  return *integers;
}

Host::Host(const script::Script& script, const Setting& setting, GraphBuilder builder)
    : setting_(setting), builder_(std::move(builder)), heap_(setting.limits), interpreter_(script, heap_) {
  define_blocks();
  define("feed(name, shape, dtype=, layout=)",
         [this](const Call& call) { return batch_input(call, &GraphBuilder::feed); });
  define("reader(name, shape, dtype=, layout=)",
         [this](const Call& call) { return batch_input(call, &GraphBuilder::reader); });
  define("variable(name, shape, init=, layout=, dtype=)", std::bind_front(&Host::variable, this));
  define("fetch(name, x)", std::bind_front(&Host::fetch, this));
  define_minimize();
  define_method("to(x, layout)", [this](const Call& call) {
    if (!call.has(1)) call.refuse(1, "a layout such as \"B\"");
    return tensor(builder_.to(node_at(call, 0), layout_at(call, 1)));
  });
  define_constants();
  define_operators();
  define_torch_forms();
  define_subscripts();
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

Value Host::batch_input(const Call& call, decltype(&GraphBuilder::feed) add) {
  const std::string name(call.text(0));
  const TensorType type = type_at(call, 1, 2);
  return tensor((builder_.*add)(name, type, layout_at(call, 3)));
}

Value Host::variable(const Call& call) {
  const std::string name = within_scope(builder_.context.scope, call.text(0));
  const TensorType type = type_at(call, 1, 4);
  const bool is_random = !call.has(2) || (is<const script::String*>(call[2]) && call.text(2) == "random");
  const std::optional<Tensor> first_value =
      is_random ? std::nullopt
                : std::optional(literal_at(call, 2, "\"random\", a number or nested lists of numbers"));
  return tensor(builder_.variable(name, type, first_value, layout_at(call, 3)));
}

Value Host::fetch(const Call& call) {
  const std::string name(call.text(0));
  builder_.fetch(name, node_at(call, 1));
  return script::None{};
}

}  // namespace graph_script

Graph build_graph(const script::Script& script, const Setting& setting, std::uint32_t steps,
                  std::uint32_t microbatches) {
  return graph_script::Host(script, setting, GraphBuilder(setting.rank_count, steps, microbatches)).run();
}

}  // namespace rehearse::detail
