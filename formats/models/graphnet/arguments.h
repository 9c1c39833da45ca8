#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "formats/models/graphnet/call.h"
#include "formats/models/operators/node_context.h"

namespace rehearse::detail::graphnet {

// The arguments of one of PyTorch's calls, by the names of its parameters. All throw `InputError` for an
// argument that is missing or of another kind.
class Arguments {
 public:
  // `parameters` is as "input dim|axis". A last one such as "*shape" takes a list, or the remaining
  // arguments.
  Arguments(model::NodeContext& at, const TorchCall& call, std::string_view parameters);

  model::NodeContext& context;

  // `None` counts as left out.
  const Term& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_none(); }

  void replace_input(Term input_term) { terms_["input"] = std::move(input_term); }
  bool gives_number() const { return gives_number_; }

  NodeId input() const { return tensor("input"); }
  Shape shape() const { return context.shape(input()); }
  NodeId tensor(std::string_view name) const;
  std::optional<NodeId> optional(std::string_view name) const;
  // The dtype in which PyTorch computes on those of these arguments that are given.
  DType promoted(std::initializer_list<std::string_view> names) const;
  // Converted to the dtype.
  NodeOrNumber operand(std::string_view name, DType as) const;
  NodeId tensor(std::string_view name, DType as) const {
    return context.cast(tensor_in(given(name), as), as);
  }
  std::vector<NodeId> tensors(std::string_view name) const;
  std::string word(std::string_view name, std::string_view fallback) const;
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::optional<DType> dtype() const;
  // An axis of the input.
  std::size_t axis(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  Shape integers(std::string_view name) const;
  // One for each of `count` axes. A single number stands for them all.
  Shape per_axis(std::string_view name, std::size_t count, const Shape& fallback) const;
  // A size that was computed from other sizes is known by now.
  std::int64_t integer_in(const Term& term) const;
  double real_in(const Term& term) const;
  NodeId tensor_in(const Term& term, DType literal_real = DType::f32) const;

  // Refuses the parameter unless `is_usual`.
  void require(bool is_usual, std::string_view name) const;
  // Applies one of ONNX's operators to these parameters.
  NodeId onnx(const std::string& op, const std::vector<std::string_view>& inputs,
              decltype(model::Node::attributes) attributes = {}) const;

 private:
  const Term& given(std::string_view name) const;

  std::map<std::string_view, Term> terms_;
  bool gives_number_;
};

struct TorchFunction {
  std::string_view parameters;
  std::function<NodeId(const Arguments&)> translate;
  bool is_elementwise = false;
};
using TorchFunctions = std::map<std::string_view, TorchFunction>;

// One family a file.
TorchFunctions torch_activations();
TorchFunctions torch_arithmetic();
TorchFunctions torch_attentions();
TorchFunctions torch_factories();
TorchFunctions torch_images();
TorchFunctions torch_indexing();
TorchFunctions torch_layers();
TorchFunctions torch_numbers();
TorchFunctions torch_reductions();
TorchFunctions torch_shapes();
TorchFunctions torch_vmap();
TorchFunctions torch_writes();

}  // namespace rehearse::detail::graphnet
