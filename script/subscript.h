#pragma once

#include "script/value.h"

// What only a host's object takes between brackets. It gets them through its method `__getitem__`.
namespace rehearse::detail::script {

// The `a:b` of `x[0, a:b]`.
struct SliceObject final : Object {
  explicit SliceObject(const Bounds& given) : bounds(given) {}
  std::string_view type_name() const override { return "slice"; }

  Bounds bounds;
};

struct EllipsisObject final : Object {
  std::string_view type_name() const override { return "ellipsis"; }
};

}  // namespace rehearse::detail::script
