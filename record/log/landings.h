#pragma once

#include <map>
#include <vector>

#include "plan/finding.h"
#include "plan/plan.h"
#include "record/log/records.h"

namespace rehearse::detail::call_log {

// Finds data that lands elsewhere than the program means it to. The libraries take neither a tensor's layout
// nor, under NCCL, a message's tag into account, so a plan has neither. Nor can NCCL tell a barrier from
// the sum of one number, which PyTorch makes of it.
class Landings {
 public:
  // `part` is the position of a message in its batch. The layout is null if it is not known.
  void add(Rank rank, TaskId call, std::uint32_t part, std::uint32_t ignored_tag, const Layout* layout);
  std::vector<Finding> findings(const Plan& plan) const;

 private:
  class Search;
  using Numbers = std::vector<std::uint64_t>;
  enum class FormId : std::uint32_t {};

  struct End {
    Rank rank;
    TaskId call;
    std::uint32_t part;
    std::uint32_t tag;
    FormId form;
  };

  std::map<std::pair<Numbers, Numbers>, FormId> form_ids_;
  Table<FormId, Layout> forms_;
  std::vector<End> ends_;
  bool may_differ_ = false;
};

}  // namespace rehearse::detail::call_log
