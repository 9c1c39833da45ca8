#pragma once

#include <string>

#include "formats/models/graphnet/graphnet.h"

namespace rehearse::detail {

// `x` is [[1, -2, 3], [-4, 5, -6]].
inline const std::string sample_meta =
    "class X:\n name = 'x'\n shape = [2, 3]\n dtype = 'torch.float32'\n data = [1, -2, 3, -4, 5, -6.0]\n";

// The lines of `body` begin at line 4.
inline std::string sample_python(const std::string& body, const std::string& arguments = "x") {
  std::string text = "import torch\nclass M(torch.nn.Module):\n def forward(self, " + arguments + "):\n  ";
  for (const char c : body) text += c == '\n' ? "\n  " : std::string(1, c);
  return text + "\n";
}

inline model::ImportedModel sample_model(const std::string& body, const std::string& meta = sample_meta,
                                         const std::string& arguments = "x",
                                         const std::string& constraints = "") {
  const auto source = [](const char* path, const std::string& text) {
    return std::make_shared<const Source>(path, text);
  };
  return read_graphnet({source("model.py", sample_python(body, arguments)), source("weight_meta.py", meta),
                        nullptr, source("input_tensor_constraints.py", constraints)},
                       {});
}

}  // namespace rehearse::detail
