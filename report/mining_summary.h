#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/paint.h"

namespace rehearse::detail {

struct MinedSubgraph {
  // By the positions of its first and last nodes in the model, from 0.
  struct Occurrence {
    std::uint32_t model;
    std::uint32_t first;
    std::uint32_t last;
  };

  std::string hash;
  std::vector<Occurrence> occurrences;
  double share = 0;  // Of the operators of all the models.
  std::vector<std::string> operators;
  bool is_opaque = false;
  bool has_model = false;  // Whether it was also written in its model's format.

  std::string folder() const { return "subgraph_" + hash + "_" + std::to_string(occurrences.size()); }
};

struct MiningSummary {
  std::vector<std::string> models;
  std::uint64_t operators = 0;
  std::string folder;
  std::vector<MinedSubgraph> subgraphs;  // Those that cover most come first.
  std::vector<std::string> notes;
};

std::string as_text(const MiningSummary& summary, const Paint& paint);

}  // namespace rehearse::detail
