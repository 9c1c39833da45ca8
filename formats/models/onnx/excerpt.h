#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "formats/models/translation.h"

namespace rehearse::detail {

// Writes some of an ONNX model's nodes, as they are, as a model of their own.
class OnnxExcerpts {
 public:
  // A value that the nodes read. Without a `value`, it becomes an input.
  struct Given {
    std::string name;
    std::optional<Tensor> value;
  };

  // `translation` is that of the model at `path`, and must outlive it.
  OnnxExcerpts(const std::string& path, const model::Translation& translation, const Limits& limits);
  OnnxExcerpts(const OnnxExcerpts&) = delete;
  OnnxExcerpts& operator=(const OnnxExcerpts&) = delete;
  ~OnnxExcerpts();

  // `nodes` are positions in the imported model. Throws `InputError` if a value's shape is not known.
  std::string bytes_of(std::span<const std::uint32_t> nodes, std::span<const Given> inputs,
                       std::span<const std::string_view> outputs) const;

 private:
  struct Whole;

  const model::Translation& translation_;
  std::unique_ptr<Whole> whole_;
};

}  // namespace rehearse::detail
