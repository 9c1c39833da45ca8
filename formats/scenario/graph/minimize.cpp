#include "formats/scenario/graph/host.h"
#include "graph/optimizer.h"

namespace rehearse::detail::graph_script {

void Host::define_minimize() {
  define(
      "minimize(loss, optimizer=, lr=, *, momentum=, weight_decay=, betas=, eps=, max_grad_norm=, "
      "loss_scale=)",
      std::bind_front(&Host::minimize, this));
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
  if (call.has(7)) optimizer.max_grad_norm = call.number(7);
  if (call.has(8)) optimizer.loss_scale = call.number(8);
  const std::optional<NodeId> norm = detail::minimize(builder_, node_at(call, 0), optimizer);
  return norm ? tensor(*norm) : script::None{};
}

}  // namespace rehearse::detail::graph_script
