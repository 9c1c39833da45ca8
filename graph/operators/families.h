#pragma once

#include <array>
#include <vector>

#include "graph/operators.h"

namespace rehearse::detail {

using OperatorFamily = std::vector<OperatorDefinition>;

OperatorFamily binary_operators();
OperatorFamily unary_operators();
OperatorFamily value_operators();
OperatorFamily matmul_operators();
OperatorFamily reduction_operators();
OperatorFamily loss_operators();
OperatorFamily normalization_operators();
OperatorFamily shape_operators();
OperatorFamily slicing_operators();
OperatorFamily embedding_operators();
OperatorFamily update_operators();
OperatorFamily stage_operators();
OperatorFamily window_operators();
OperatorFamily selection_operators();
OperatorFamily position_operators();
OperatorFamily attention_operators();
OperatorFamily merged_class_operators();

inline constexpr std::array operator_families{
    binary_operators,    unary_operators,         value_operators,  matmul_operators,    reduction_operators,
    loss_operators,      normalization_operators, shape_operators,  slicing_operators,   embedding_operators,
    update_operators,    stage_operators,         window_operators, selection_operators, position_operators,
    attention_operators, merged_class_operators};

}  // namespace rehearse::detail
