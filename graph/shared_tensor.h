#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "graph/tensor.h"

namespace rehearse::detail {

// An optional tensor that its copies share, since a model's weights may fill most of the memory.
class SharedTensor {
 public:
  SharedTensor() = default;
  SharedTensor(Tensor tensor) : tensor_(std::make_shared<const Tensor>(std::move(tensor))) {}
  SharedTensor(std::optional<Tensor> tensor)
      : SharedTensor(tensor ? SharedTensor(std::move(*tensor)) : SharedTensor()) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  const Tensor& operator*() const { return *operator->(); }
  const Tensor* operator->() const {
    ENSURE(tensor_);
    return tensor_.get();
  }

  bool operator==(const SharedTensor& other) const {
    return tensor_ == other.tensor_ || (tensor_ && other.tensor_ && *tensor_ == *other.tensor_);
  }

 private:
  std::shared_ptr<const Tensor> tensor_;
};

}  // namespace rehearse::detail
