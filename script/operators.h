#pragma once

#include "script/syntax.h"
#include "script/value.h"

namespace rehearse::detail::script {

Value binary(Heap& heap, BinaryOperator operation, Value left, Value right, const CallSite& site);
// For `+=` and its like, which change a list or a dict where it is.
Value binary_in_place(Heap& heap, BinaryOperator operation, Value left, Value right, const CallSite& site);
Value unary(UnaryOperator operation, Value operand, const CallSite& site);
bool holds(Heap& heap, Relation relation, Value left, Value right);
// The same where an operand varies, and so may the answer.
Value holds_for_each_instance(Heap& heap, Relation relation, Value left, Value right);

}  // namespace rehearse::detail::script
