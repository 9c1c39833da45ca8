#include "runtime/data/kernels.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "graph/widening.h"
#include "runtime/data/byte_moves.h"
#include "runtime/data/opaque_kernel.h"

namespace rehearse::detail {
namespace {

void evaluate_opaque(const Plan& plan, std::string_view name, Operands operands, Tensor& result) {
  OpaqueAct act(name, result);
  for (const Tensor* operand : operands) act.read(*operand);
  act.write(plan.arithmetic);
}

void rearrange(const Rearrange& how, Operands operands, Tensor& result) {
  fill(result, 0);
  for (auto piece = how.pieces.begin(); piece != how.pieces.end(); ++piece) {
    const Box target{piece->to, piece->from.shape};
    const bool is_addend = std::any_of(how.pieces.begin(), piece, [&](const Rearrange::Piece& earlier) {
      return element_count(intersection(target, {earlier.to, earlier.from.shape}).shape) > 0;
    });
    if (!is_addend) {
      copy_box(*operands[piece->operand], piece->from, result, piece->to);
      continue;
    }
    Tensor sum = read_box(result, target);
    add_to(sum, read_box(*operands[piece->operand], piece->from));
    write_box(result, target, sum);
  }
  if (how.divisor != 1) scale_by(Arithmetic::floating, result, {1, how.divisor});
}

void evaluate_as_stored(const Plan& plan, const Function& function, Operands operands, Tensor& result) {
  std::visit(Overloaded{[&](const Opaque& opaque) {
                          evaluate_opaque(plan, plan.names[opaque.name], operands, result);
                        },
                        [&](const Add&) {
                          concatenate(operands.first(1), result);
                          for (const Tensor* addend : operands.subspan(1))
                            add_to(plan.arithmetic, result, *addend);
                        },
                        [&](const Scale& scale) {
                          concatenate(operands, result);
                          scale_by(plan.arithmetic, result, scale.factor);
                        },
                        [&](const Copy&) { concatenate(operands, result); },
                        [&](const Concat&) { concatenate(operands, result); },
                        [&](const Part& part) { copy_part(*operands[0], part.position, result); },
                        [&](const Operator& op) { evaluate(op, operands, result); },
                        [&](const Rearrange& how) { rearrange(how, operands, result); },
                        [](const Feed&) { UNREACHABLE(); }, [](const Fetch&) { UNREACHABLE(); }},
             function);
}

}  // namespace

Inputs::Inputs(const Job& job, std::uint64_t seed, GivenTensors given) : seed_(seed) {
  if (job.reference.graph()) {
    of_graph_ = std::make_shared<const GraphInputs>(*job.reference.graph(), seed, std::move(given));
  } else if (!given.empty()) {
    throw InputError(
        fmt::format("{} cannot be fed: this job's kernels are opaque, so it makes its inputs from --seed",
                    ticked(given.begin()->first)));
  }
}

void Inputs::read(const Plan& plan, InputId input, std::uint32_t step, Tensor& value,
                  std::uint32_t act_in_step) const {
  Box box = plan.inputs[input].box;
  if (!box.begin.empty()) box.begin[0] += plan.inputs[input].rows_per_act * act_in_step;
  const std::string& name = plan.names[plan.inputs[input].name];
  if (of_graph_) {
    of_graph_->read(name, step, box.shape.empty() ? whole_box(value.shape()) : box, value);
    return;
  }
  std::uint64_t seed = mix(mix(seed_, hash_bytes(name)), step);
  for (const std::int64_t begin : box.begin) seed = mix(seed, begin);
  fill_from_seed(plan.arithmetic, value, seed);
}

void evaluate(const Plan& plan, const Function& function, Operands operands, Tensor& result) {
  if (only_moves_bytes(function)) return evaluate_as_stored(plan, function, operands, result);
  compute_widened(operands, result, [&](Operands wide, Tensor& unrounded) {
    evaluate_as_stored(plan, function, wide, unrounded);
  });
}

void concatenate(Operands parts, Tensor& whole) {
  std::span<std::byte> rest = whole.bytes();
  for (const Tensor* part : parts) {
    ENSURE(part->bytes().size() <= rest.size());
    // Not `ranges::copy`, which in g++ 12 copies constant bytes one at a time.
    rest = {std::copy(part->bytes().begin(), part->bytes().end(), rest.begin()), rest.end()};
  }
  ENSURE(rest.empty());
}

void copy_part(const Tensor& whole, std::int64_t position, Tensor& part) {
  const std::size_t size = part.bytes().size();
  ENSURE((position + 1) * size <= whole.bytes().size());
  std::copy_n(whole.bytes().subspan(position * size).begin(), size, part.bytes().begin());
}

}  // namespace rehearse::detail
