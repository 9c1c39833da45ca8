#pragma once

#include <rehearse/graph.h>
#include <rehearse/tensor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rehearse {

// One use of an operator, as its rules see it.
struct Call {
  std::vector<TensorType> types{};  // Of the operands.
  Attributes attributes{};

  // Both throw if the attribute is of another kind, or is missing and has no fallback.
  std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {}) const;
  double number(const std::string& name, std::optional<double> fallback = {}) const;
};

// On a rank, the operands and their types are that rank's parts.
struct KernelCall : Call {
  std::vector<Tensor> operands{};
};

struct GradientCall : Call {
  std::vector<Value> operands;
  Value result;
  Value gradient;      // Of the result.
  std::size_t wanted;  // The position of the operand whose gradient is asked for.
};

struct LayoutCall : Call {
  std::int64_t parts = 1;  // How many ranks the mesh axis has.
};

// Along one mesh axis: if the operands lie so, each rank computes its share of the result by itself.
struct Signature {
  std::vector<std::string> operands{};
  std::string result{};
};

// An operator with one result. Its rules must depend on nothing but their arguments, and any of them may run
// on another thread or in another process. An exception from one becomes an `InputError`.
struct Operator {
  std::string name{};
  std::size_t operands = 1;
  std::vector<std::string> attributes{};  // Any other is refused.

  // Throws for whatever the kernel cannot handle. It must accept the parts that `layouts` allows.
  std::function<TensorType(const Call&)> type{};
  // The result has that type, is not empty, and holds zeros.
  std::function<void(const KernelCall&, Tensor& result)> kernel{};
  // Optional. Gives nothing if the result does not depend on that operand's values.
  std::function<std::optional<Value>(const GradientCall&)> gradient{};
  // Optional. Copies on every rank always work, and need not be listed.
  std::function<std::vector<Signature>(const LayoutCall&)> layouts{};
};

// Makes the operator known to `call`, scripts, plans and traces, until the process ends. Throws if its name
// is taken.
void define_operator(Operator definition);

struct OperatorTestOptions {
  Attributes attributes{};
};

// Holds an operator's rules against its kernel on these operands: the gradient against finite differences,
// and each signature on 1-D and 2-D meshes of 2 to 6 ranks. Returns a sentence for each fault.
std::vector<std::string> test_operator(const std::string& name, const std::vector<Tensor>& operands,
                                       const OperatorTestOptions& options = {});

}  // namespace rehearse
