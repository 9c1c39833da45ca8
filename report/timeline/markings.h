#pragma once

#include <span>
#include <string>
#include <vector>

#include "checker/order/history.h"
#include "report/timeline/timeline.h"

namespace rehearse::detail {

// A `Timeline::Marking` whose acts have no spans yet.
struct ActMarking {
  struct Mark {
    ActId act;
    std::uint32_t label = Timeline::no_number;
  };
  struct Link {
    ActId from;
    ActId to;
    std::string words;
  };
  std::vector<Mark> marks;
  std::vector<Link> links;
};

// Where each finding shows in this run. One that belongs to another model's run gets no marks.
std::vector<ActMarking> markings_in(const History& history, std::span<const Finding> findings);

}  // namespace rehearse::detail
