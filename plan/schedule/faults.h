#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plan/finding.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

// One way for a schedule to be invalid. Each is a constant, known by its address.
struct ScheduleRule {
  std::string_view consequence;  // What PyTorch does then.
  std::string_view help;
  Severity severity = Severity::error;
};

struct CellLabel {
  const Action* action = nullptr;
  std::string text;
};

// Gathers breaches of the rules. One slip in a generator can touch every micro-batch, so all the breaches of
// one rule by one verb become one finding.
class ScheduleFaults {
 public:
  explicit ScheduleFaults(const Schedule& schedule) : schedule_(schedule) {}

  // The headline is the name of `subject`, which need not be in the file, followed by `predicate`.
  void add(const ScheduleRule& rule, const Action& subject, std::string_view predicate,
           const CellLabel& primary, const CellLabel& secondary = {});
  std::vector<Finding> findings() &&;

 private:
  struct Fold {
    Finding finding;
    std::uint64_t others = 0;
    std::vector<std::string> other_names;  // The first few.
  };

  const Schedule& schedule_;
  std::vector<Fold> folds_;
  std::map<std::pair<const ScheduleRule*, Verb>, std::size_t> positions_;
};

}  // namespace rehearse::detail
