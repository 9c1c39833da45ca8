// The `with` blocks of a graph script, each of which stamps the nodes that are made inside it.
#include "formats/scenario/graph/host.h"
#include "formats/scenario/mesh.h"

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
