#pragma once

#include <cstdint>

#include "graph/tensor.h"
#include "plan/plan.h"

namespace rehearse::detail {

// Element by element, in either arithmetic. A modular tensor is an `i64` one of residues.

// A prime that is small enough for a plain `int64` sum over any number of ranks not to overflow.
constexpr std::int64_t modulus = (std::int64_t{1} << 31) - 1;

std::int64_t residue_of(Fraction fraction);

// Gives each element a value that depends only on the seed and its position.
void fill_from_seed(Arithmetic arithmetic, Tensor& tensor, std::uint64_t seed);
// Values that nothing could mistake for a result: NaN where the type has one.
void fill_with_garbage(Arithmetic arithmetic, Tensor& tensor, std::uint64_t seed);

void add_to(Arithmetic arithmetic, Tensor& sum, const Tensor& addend);
void scale_by(Arithmetic arithmetic, Tensor& tensor, Fraction factor);
// Turns plain sums of residues into residues again.
void reduce_sums(Arithmetic arithmetic, Tensor& tensor);

// A reduction in two steps, as on a transport: the members' elements combine as plain numbers, with integers
// wrapping round, and each member then makes the result its own.
void combine_into(Reduction reduction, Tensor& result, const Tensor& other);
void finish_collective(const Plan& plan, Rank rank, const Collective& collective, Tensor& output);

}  // namespace rehearse::detail
