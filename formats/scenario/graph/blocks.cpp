// The `with` blocks of a graph script, each of which stamps the nodes that are made inside it.
#include "formats/scenario/graph/host.h"

namespace rehearse::detail::graph_script {
namespace {

using Context = GraphBuilder::Context;

// The script's heap runs no destructor, so the contexts to return to are kept outside it.
template <class Change>
class ContextBlock final : public script::Object {
 public:
  ContextBlock(std::string_view kind, Context& context, std::vector<Context>& outer, Change change)
      : kind_(kind), context_(context), outer_(outer), change_(change) {}

  std::string_view type_name() const override { return kind_; }
  bool is_handle() const override { return true; }

  std::optional<Value> enter() override {
    outer_.push_back(context_);
    change_();
    return script::None{};
  }

  void exit() override {
    context_ = std::move(outer_.back());
    outer_.pop_back();
  }

 private:
  std::string_view kind_;
  Context& context_;
  std::vector<Context>& outer_;
  Change change_;
};

// Nested lists of ranks, read one mesh axis at a time.
Placement placement_at(const Call& call, std::int64_t rank_count) {
  Placement placement;
  script::Values level({call[0]}, &call.heap);
  while (!level.empty() && std::ranges::all_of(level, is_sequence)) {
    if (placement.mesh.size() == Placement::most_axes) fail("a mesh may have {} axes", Placement::most_axes);
    script::Values inner(&call.heap);
    std::optional<std::size_t> length;
    for (const Value& row : level) {
      const script::Values items = script::collect(call.heap, row);
      if (items.size() != length.value_or(items.size()))
        fail("the rows of a placement must be equally long, but have {} and {} ranks", *length, items.size());
      length = items.size();
      inner.insert(inner.end(), items.begin(), items.end());
    }
    placement.mesh.push_back(static_cast<std::int64_t>(length.value_or(0)));
    level = std::move(inner);
  }
  if (placement.mesh.empty() || !std::ranges::all_of(level, script::is<std::int64_t>))
    call.refuse(0, "a list of ranks, or a list of such lists for a mesh");
  for (const Value& item : level) {
    const auto rank = item.get<std::int64_t>();
    if (rank < 0 || rank >= rank_count)
      fail("the placement names rank {}, but the ranks are 0 to {}", rank, rank_count - 1);
    placement.ranks.push_back(id_at<Rank>(static_cast<std::size_t>(rank)));
  }
  return placement;
}

}  // namespace

void Host::define_blocks() {
  const auto block = [this]<class Change>(const Call& call, Change change) -> Value {
    if (call.site.is_discarded)
      fail("`{0}` does nothing by itself; write `with {0}(...):`", call.function_name());
    return heap_.make<ContextBlock<Change>>(call.function_name(), builder_.context, outer_contexts_, change);
  };
  define("placement(ranks)", [this, block](const Call& call) {
    const PlacementId placement = builder_.placement(placement_at(call, setting_.rank_count));
    return block(call, [this, placement] { builder_.context.placement = placement; });
  });
  define("scope(name)", [this, block](const Call& call) {
    if (call.text(0).empty()) call.refuse(0, "a name such as \"layer3\"");
    return block(call, [this, name = call.text(0)] {
      constexpr std::size_t longest_scope = 200;  // Every node has a copy.
      builder_.context.scope = within_scope(builder_.context.scope, name);
      if (builder_.context.scope.size() > longest_scope)
        fail("a scope's name, with those around it, may have {} characters", longest_scope);
    });
  });
  define("recompute()",
         [this, block](const Call& call) { return block(call, [this] { builder_.begin_recomputation(); }); });
}

}  // namespace rehearse::detail::graph_script
