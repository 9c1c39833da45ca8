#pragma once

#include "mining/cutter.h"
#include "mining/sample_variables.h"

namespace rehearse::detail::mining {

// The contents of a folder's files, by their names.
using Files = std::map<std::string, std::string>;

// Cuts occurrences out of a GraphNet sample, as samples. Their statements are the sample's own.
class SampleCutter {
 public:
  // `translation` is that of the sample in `folder`, and must outlive it.
  SampleCutter(const std::string& folder, const model::Translation& translation, const Limits& limits);
  SampleCutter(const SampleCutter&) = delete;
  SampleCutter& operator=(const SampleCutter&) = delete;

  // Throws `InputError`, with the reason, if the occurrence makes no sample.
  Files files_for(const Nodes& nodes, const std::string& name) const;

 private:
  const model::Translation& translation_;
  std::vector<SharedSource> meta_sources_;
  std::map<std::string, MetaText> metas_;
  std::string description_;  // graph_net.json
  ForwardText forward_;
  std::optional<SampleVariables> variables_;
};

}  // namespace rehearse::detail::mining
