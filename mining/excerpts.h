#pragma once

#include "formats/models/onnx/excerpt.h"
#include "mining/sample_cutter.h"

namespace rehearse::detail::mining {

// Writes occurrences in the format of the model that they came from.
class Excerpts {
 public:
  // `cutter` is that of the model at `path`, and must outlive it.
  Excerpts(const std::string& path, const SubgraphCutter& cutter, const Limits& limits);

  // Throws `InputError`, with the reason, if the occurrence makes no model.
  Files files_for(const Nodes& nodes, const std::string& name) const;

 private:
  const SubgraphCutter& cutter_;
  std::optional<SampleCutter> sample_;
  std::optional<OnnxExcerpts> onnx_;
};

}  // namespace rehearse::detail::mining
