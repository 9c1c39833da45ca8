#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "graph/check_graph.h"
#include "graph/gradients.h"
#include "graph/optimizer.h"
#include "graph/reference.h"
#include "graph/signatures.h"
#include "tests/graph/graphs.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using Pass = Graph::Pass;

TEST(Eager, JoinsMicrobatches) {
  GraphBuilder builder = new_builder(2);
  const NodeId x = builder.feed("x", f32({4}));
  const NodeId w = builder.variable("w", f32({2}), tensor_of<double>({}, {3}));
  builder.fetch("rows", call(builder, {"mul"}, {x, w}));
  builder.fetch("scalar", call(builder, {"sum"}, {x}));
  builder.fetch("count", call(builder, {"sum"}, {call(builder, {"gt"}, {x, 1})}));
  builder.fetch("no_input", w);
  builder.fetch("whole_shape", call(builder, {"reshape", {{"shape", Shape{2, 2}}}}, {x}));
  EXPECT_TRUE(run_eagerly(builder.graph(), {{"x", tensor_of<float>({4}, {1, 2, 3, 4})}}) ==
              (std::vector{tensor_of<float>({4}, {3, 6, 9, 12}), tensor_of<float>({}, {5}),
                           tensor_of<double>({}, {1.5}), tensor_of<float>({2}, {3, 3}),
                           tensor_of<float>({2, 2}, {1, 2, 3, 4})}));
}

TEST(Eager, UpdatesAllVariablesAtOnceAfterTheFetches) {
  GraphBuilder builder = new_builder();
  const NodeId a = builder.variable("a", f32({}), tensor_of<float>({}, {1}));
  const NodeId b = builder.variable("b", f32({}), tensor_of<float>({}, {2}));
  builder.update(a, b);
  builder.update(b, a);
  builder.fetch("b", b);
  EXPECT_EQ(run_eagerly(builder.graph(), {}, 1)[0].number_at(0), 2);
  EXPECT_EQ(run_eagerly(builder.graph(), {}, 2)[0].number_at(0), 1);
}

TEST(Eager, CountsOnlyTensorsThatAreHeldTogether) {
  GraphBuilder builder = new_builder();
  NodeId x = builder.feed("x", f32({100}));
  for (int layer = 0; layer < 50; ++layer) x = builder.apply({"tanh"}, {x});
  builder.fetch("y", x);
  const GraphInputs inputs(builder.graph(), 0);
  const auto start = [&](std::uint64_t most) {
    Eager(builder.graph(), inputs, {most, "bytes", "--flag"}).step();
  };
  EXPECT_EQ(refusal_of([&] { start(1200); }), "no error");
  EXPECT_EQ(refusal_of([&] { start(1199); }),
            "the graph's eager run is past the limit of 1,199 bytes; raise it with --flag");
}

// `table` serves both ranks, the second through a transpose that does not depend on the batch.
Graph tied_weights(std::uint32_t microbatches) {
  GraphBuilder builder = new_builder(microbatches);
  const NodeId table = builder.variable("table", f64({5, 3}));
  const NodeId h = call(builder, {"embedding"}, {builder.feed("tokens", i64({6})), table});
  move_to_rank(builder, 1);
  const NodeId logits = call(builder, {"matmul"}, {h, call(builder, {"transpose"}, {table})});
  const NodeId fit = call(builder, {"cross_entropy"}, {logits, builder.reader("labels", i64({6}))});
  const NodeId loss =
      call(builder, {"add"}, {fit, call(builder, {"sum"}, {call(builder, {"pow"}, {table, 2})})});
  builder.fetch("loss", loss);
  builder.fetch("gradient", add_gradients(builder, loss, {&table, 1})[0]);
  minimize(builder, loss, {.method = Optimizer::Method::adamw});
  return std::move(builder).finish();
}

TEST(Gradients, FlowBackAcrossPlacementsAndAverageOverMicrobatches) {
  const Graph graph = tied_weights(3);
  Tensor table = GraphInputs(graph, 0).whole("table", 0);
  const Tensor gradient = run_eagerly(graph)[1];
  EXPECT_TRUE(compare(gradient, run_eagerly(tied_weights(1))[1]).close());
  const double loss = run_eagerly(graph)[0].number_at(0);
  for (std::int64_t i = 0; i < table.count(); ++i) {
    table.values<double>()[i] += 1e-7;
    EXPECT_NEAR((run_eagerly(graph, {{"table", table}})[0].number_at(0) - loss) / 1e-7, gradient.number_at(i),
                1e-5);
    table.values<double>()[i] -= 1e-7;
  }
}

TEST(Gradients, AreTaggedForAPipeline) {
  const Graph graph = tied_weights(3);
  std::set<std::pair<std::string, Pass>> tags;
  for (const Graph::Node& node : graph.nodes) {
    EXPECT_EQ(graph.nodes[node.origin].pass, Pass::forward);
    EXPECT_EQ(graph.nodes[node.origin].placement, node.placement);
    for (const NodeId operand : node.operands) {
      EXPECT_LE(graph.nodes[operand].pass, node.pass);
      EXPECT_TRUE(graph.nodes[operand].placement == node.placement ||
                  std::holds_alternative<Graph::Move>(node.work));
    }
    const auto* const op = std::get_if<Operator>(&node.work);
    if (op != nullptr && std::set<std::string>{"matmul", "embedding_gradient", "permute"}.contains(op->name))
      tags.emplace(op->name, node.pass);
  }
  EXPECT_EQ(tags, (decltype(tags){{"matmul", Pass::forward},
                                  {"matmul", Pass::backward_input},
                                  {"matmul", Pass::backward_weight},
                                  {"embedding_gradient", Pass::backward_weight},
                                  {"permute", Pass::update}}));
}

TEST(Gradients, StopAtDetachAndFollowCasts) {
  GraphBuilder builder = new_builder();
  const NodeId w = builder.variable("w", f32({}), tensor_of<float>({}, {3}));
  const NodeId loss =
      call(builder, {"mul"}, {cast_to(builder, w, DType::f64), call(builder, {"detach"}, {w})});
  builder.fetch("gradient", add_gradients(builder, loss, {&w, 1})[0]);
  EXPECT_EQ(run_eagerly(builder.graph())[0], tensor_of<float>({}, {3}));
}

TEST(CheckGraph, RefusesWhatTheBuilderWouldNotMake) {
  const Graph graph = tied_weights(2);
  EXPECT_EQ(refusal_of([&] { check_graph(graph, 2); }), "no error");
  const std::vector<void (*)(Graph&)> damages{
      [](Graph& g) { g.microbatches = 0; },
      [](Graph& g) { g.placements.items[1].ranks[0] = Rank{2}; },
      [](Graph& g) { g.nodes.items[0].layout.reset(); },
      [](Graph& g) { g.nodes.items[2].operands[0] = NodeId{2}; },
      [](Graph& g) { g.nodes.items[2].type.shape[0] += 1; },
      [](Graph& g) { g.nodes.items[2].timing = Graph::Timing::before; },
      [](Graph& g) { g.nodes.items[2].placement = PlacementId{1}; },
      [](Graph& g) { g.nodes.items[2].work = Graph::Move{}; },
      [](Graph& g) { g.fetches[0].node = none<NodeId>; },
      [](Graph& g) { g.updates[0].variable = NodeId{1}; }};
  for (const auto damage : damages) {
    Graph damaged = graph;
    damage(damaged);
    EXPECT_NE(refusal_of([&] { check_graph(damaged, 2); }), "no error");
  }
}

TEST(GraphBuilder, NamesTheCauseOfARefusal) {
  const std::vector<std::pair<void (*)(GraphBuilder&, NodeId), std::string>> rows{
      {[](GraphBuilder& b, NodeId) { move_to_rank(b, 8); },
       "the placement names rank 8, but the job has only 8 ranks"},
      {[](GraphBuilder& b, NodeId) {
         b.placement(placement_of({Rank{1}, Rank{1}}));
       },
       "the placement names rank 1 twice"},
      {[](GraphBuilder&, NodeId) { GraphBuilder(1).feed("x", f32({})); },
       "this call has no placement; put it inside `with placement([...]):`"},
      {[](GraphBuilder& b, NodeId) { b.feed("x", f32({3})); },
       "`x` has shape [3], which cannot be cut into 2 equal micro-batches on axis 0"},
      {[](GraphBuilder& b, NodeId) { b.feed("w", f32({2})); }, "there is already an input named `w`"},
      {[](GraphBuilder& b, NodeId w) { b.to(w, {AxisLayout::split(1)}); },
       "the layout S1 splits an axis that the shape [2] does not have"},
      {[](GraphBuilder& b, NodeId w) { b.to(w, Layout(2)); },
       "the layout has 2 entries, but the placement's mesh has 1 axis"},
      {[](GraphBuilder& b, NodeId w) { minimize(b, w, {}); }, "a loss must be one real number, not f32[2]"},
      {[](GraphBuilder& b, NodeId w) { minimize(b, w, {.lr = -1}); },
       "`lr` must be at least 0 and finite, not -1"},
      {[](GraphBuilder& b, NodeId) { minimize(b, b.constant({}), {}); },
       "the loss depends on no real variable, so there is nothing to train"},
      {[](GraphBuilder& b, NodeId w) {
         for (int time = 0; time < 2; ++time) minimize(b, b.apply({"sum"}, {w}), {});
       },
       "`w` is already updated in this step; minimize the sum of the losses instead"},
      {[](GraphBuilder& b, NodeId w) {
         for (int time = 0; time < 2; ++time) b.fetch("y", w);
       },
       "there is already a fetch named `y`"}};
  for (const auto& row : rows) {
    GraphBuilder builder = new_builder(2);
    EXPECT_EQ(refusal_of([&] { row.first(builder, builder.variable("w", f32({2}))); }), row.second);
  }
}

TEST(UserOperator, NeedsOnlyAShapeRuleAndAKernel) {
  OperatorDefinition definition{.name = "user_double",
                                .arity = {1, 1},
                                .type = [](const Operator&, OperandTypes operands) { return operands[0]; },
                                .kernel =
                                    [](const Operator&, Operands operands, Tensor& result) {
                                      result = *operands[0];
                                      add_to(result, *operands[0]);
                                    }};
  register_operator(definition);
  EXPECT_EQ(refusal_of([&] { register_operator(definition); }),
            "there is already an operator named `user_double`");
  definition.name = "user_double_with_gradient";
  definition.gradient = [](const Backward& back) { return back.apply("user_double", {back.gradient}); };
  register_operator(definition);

  GraphBuilder builder = new_builder();
  const NodeId w = builder.variable("w", f32({}), tensor_of<float>({}, {4}));
  const NodeId plain = call(builder, {"user_double"}, {w});
  builder.fetch("value", plain);
  builder.fetch("gradient", add_gradients(builder, call(builder, {definition.name}, {w}), {&w, 1})[0]);
  EXPECT_TRUE(run_eagerly(builder.graph()) ==
              (std::vector{tensor_of<float>({}, {8}), tensor_of<float>({}, {2})}));
  EXPECT_EQ(refusal_of([&] { minimize(builder, plain, {}); }),
            "the loss depends on `user_double`, which has no gradient");
  EXPECT_EQ(mesh_signatures({"user_double"}, std::array{f32({4})}, {2, 2}).size(), 1);
}

// The batch is split over the outer mesh axis, and the heads, features and vocabulary over the inner one.
Graph transformer_block() {
  GraphBuilder builder = new_builder();
  builder.context.placement = builder.placement({{2, 2}, {Rank{0}, Rank{1}, Rank{2}, Rank{3}}});
  const Layout batch{AxisLayout::split(0), AxisLayout::broadcast()};
  const auto apply = [&](const char* name, const std::vector<NodeOrNumber>& operands,
                         Attributes attributes = {}) {
    return call(builder, {name, std::move(attributes)}, operands);
  };
  const auto weight = [&](const char* name, const Shape& shape, const char* layout) {
    return builder.variable(name, f32(shape), {}, {AxisLayout::broadcast(), axis_layout_named(layout)});
  };
  const auto swap_axes = [&](NodeId x, const Shape& axes) {
    return apply("transpose", {x}, {{"axes", axes}});
  };
  const auto reshape = [&](NodeId x, const Shape& shape) {
    return apply("reshape", {x}, {{"shape", shape}});
  };

  const NodeId tokens = builder.feed("tokens", i64({4, 3}), batch);
  NodeId x = builder.to(apply("embedding", {tokens, weight("table", {7, 8}, "S0")}), batch);
  const NodeId normed = layer_norm(builder, x, {{8}, weight("gain", {8}, "B"), weight("shift", {8}, "B")});
  const auto heads = [&](const char* name) {
    return swap_axes(reshape(apply("matmul", {normed, weight(name, {8, 8}, "S1")}), {4, 3, 4, 2}), {1, 2});
  };
  const NodeId queries = heads("q");
  const NodeId scores =
      apply("div", {apply("matmul", {queries, swap_axes(heads("k"), {2, 3})}), std::sqrt(2)});
  const NodeId mixed =
      reshape(swap_axes(apply("matmul", {apply("softmax", {scores}), heads("v")}), {1, 2}), {4, 3, 8});
  x = apply("add", {x, builder.to(apply("matmul", {mixed, weight("out", {8, 8}, "S0")}), batch)});
  const NodeId up =
      apply("add", {apply("matmul", {x, weight("up", {8, 6}, "S1")}), weight("bias", {6}, "S0")});
  x = builder.to(apply("matmul", {apply("gelu", {up}), weight("down", {6, 8}, "S0")}), batch);
  const NodeId loss = apply("cross_entropy", {reshape(x, {-1, 8}), reshape(tokens, {-1})});
  builder.fetch("loss", loss);
  minimize(builder, loss, {.method = Optimizer::Method::adamw, .lr = 0.02});
  return std::move(builder).finish();
}

constexpr int gather_cost = 1000;

// A change of a split counts as a gather. Summing addends costs less, and the rest needs no messages.
int conversion_cost(const Layout& from, const Layout& to) {
  int cost = 0;
  for (std::size_t level = 0; level < from.size(); ++level) {
    if (from[level] == to[level]) continue;
    const bool is_sum = from[level] == AxisLayout::partial();
    cost += from[level].is_split() ? gather_cost : is_sum ? (to[level].is_split() ? 30 : 20) : 1;
  }
  return cost;
}

TEST(Transformer, TrainsInParallelWithoutAGather) {
  const Graph graph = transformer_block();
  Table<NodeId, Layout> layouts;
  for (const Graph::Node& node : graph.nodes) {
    const auto* const op = std::get_if<Operator>(&node.work);
    if (op == nullptr) {
      layouts.add(node.layout ? *node.layout : layouts[node.operands[0]]);
      for (const NodeId operand : node.operands)
        EXPECT_LT(conversion_cost(layouts[operand], layouts.items.back()), gather_cost);
      continue;
    }
    std::vector<TensorType> types;
    types.reserve(node.operands.size());
    for (const NodeId operand : node.operands) types.push_back(graph.nodes[operand].type);
    const auto cost = [&](const MeshSignature& signature) {
      int sum = 0;
      for (std::size_t i = 0; i < types.size(); ++i)
        sum += conversion_cost(layouts[node.operands[i]], signature.operands[i]);
      return sum;
    };
    const MeshSignature best = std::ranges::min(mesh_signatures(*op, types, {2, 2}), {}, cost);
    EXPECT_LT(cost(best), gather_cost) << op->name << " at node " << layouts.size();
    layouts.add(best.result);
  }
  for (const Graph::Update& update : graph.updates)
    EXPECT_EQ(layouts[update.value], layouts[update.variable]);
  EXPECT_LT(run_eagerly(graph, {}, 60)[0].number_at(0), run_eagerly(graph)[0].number_at(0) / 10);
}

TEST(GraphReference, ExcusesOnlyTheElementsAtAJump) {
  GraphBuilder builder(1, 1, 1);
  builder.context.placement = builder.placement(placement_of({Rank{0}}));
  const NodeId doubled = builder.apply({"mul", {{"right", 2}}}, {builder.feed("x", {DType::f32, {2}}, {})});
  builder.fetch("y", builder.apply(cast_operator(DType::i64), {doubled}));
  const GraphInputs inputs(builder.graph(), 0, {{"x", tensor_of<float>({2}, {1.5F, 2.7F})}});
  GraphReference reference(builder.graph(), inputs, Limits{}.tensor_bytes);
  reference.advance_to(0);
  EXPECT_TRUE(reference.compare(0, whole_box({2}), tensor_of<std::int64_t>({2}, {2, 5})).close());
  EXPECT_FALSE(reference.compare(0, whole_box({2}), tensor_of<std::int64_t>({2}, {3, 4})).close());
}

TEST(GraphReference, AllowsForCancellationAndNoMore) {
  GraphBuilder builder = new_builder();
  const NodeId normed = layer_norm(builder, builder.feed("x", f32({64})), {{64}});
  builder.fetch("normed", normed);
  builder.fetch("zero", call(builder, {"sum"}, {normed}));
  const GraphInputs inputs(builder.graph(), 0);
  GraphReference reference(builder.graph(), inputs, Limits{}.tensor_bytes);
  for (std::uint64_t step = 0; step < 300; step += 3) {
    reference.advance_to(step);
    float sum = 0;
    for (const float term : reference.expected(0).values<float>()) sum += term;
    EXPECT_TRUE(reference.compare(1, {}, tensor_of<float>({}, {sum})).close());
    EXPECT_FALSE(reference.compare(1, {}, tensor_of<float>({}, {sum + 0.002F})).close());
    EXPECT_TRUE(reference.compare(0, {{8}, {4}}, read_box(reference.expected(0), {{8}, {4}})).close());
    EXPECT_FALSE(reference.compare(0, {{8}, {4}}, read_box(reference.expected(0), {{4}, {4}})).close());
  }
}

}  // namespace
}  // namespace rehearse::detail
