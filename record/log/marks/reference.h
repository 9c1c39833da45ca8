#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/job.h"
#include "record/log/marks/marks.h"

namespace rehearse::detail::call_log::marks {

// The logical graph that a marked runtime should compute, by the names that marks give.
class Reference {
 public:
  struct Port {
    NodeId node;
    TensorType type;           // Over all ranks and micro-batches.
    std::vector<Rank> owners;  // Ascending.
    Place place;
    bool is_needed = true;  // Otherwise no fetch and no update depends on this input.
  };
  using Key = std::pair<Form, std::string>;

  // The job must have a graph.
  explicit Reference(const Job& job);

  const Graph& graph() const { return *graph_; }
  Client client() const { return client_; }
  // The feeds, fetches and variables. A reader counts as a feed.
  const std::map<Key, Port>& ports() const { return ports_; }
  // Null if there is none.
  const Port* find(Form form, const std::string& name) const;

 private:
  std::shared_ptr<const Graph> graph_;
  Client client_;
  std::map<Key, Port> ports_;
};

}  // namespace rehearse::detail::call_log::marks
