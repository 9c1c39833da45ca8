#include "formats/scenario/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "plan/cohorts.h"
#include "plan/fault_text.h"

namespace rehearse::detail {
namespace {

// `sim` runs once more for each fault, to say what it cost.
constexpr std::size_t most_faults = 256;

std::vector<std::string_view> keys_of(Fault::Type type) {
  switch (type) {
    case Fault::Type::late_host:
    case Fault::Type::jitter:
      return {"rank", "delay"};
    case Fault::Type::slow_rank:
      return {"rank", "factor"};
    case Fault::Type::slow_link:
      return {"rank", "peer", "delay"};
    case Fault::Type::stall:
      return {"rank", "line", "task", "step", "skip", "delay"};
    case Fault::Type::crash:
      return {"rank", "line", "task", "step", "skip"};
  }
  UNREACHABLE();
}

std::string_view name_of_function(const Plan& plan, const Function& function) {
  using Name = std::string_view;
  return std::visit(
      Overloaded{[&](const Opaque& opaque) -> Name { return plan.names[opaque.name]; },
                 [&](const Fetch& fetch) -> Name { return plan.names[fetch.name]; },
                 [&](const Feed& feed) -> Name { return plan.names[plan.inputs[feed.input].name]; },
                 [](const Operator& op) -> Name { return op.name; }, [](const auto&) { return Name(); }},
      function);
}

// Calls `visit(site, name)` for the task and for each of its messages.
template <class Visit>
void for_each_alias(const Plan& plan, const RankPlan& own, const Task& task, const Visit& visit) {
  const auto* compute = std::get_if<Compute>(&task.work);
  const auto* collective = std::get_if<Collective>(&task.work);
  visit(plan.sites[task.site], compute      ? name_of_function(plan, plan.kernels[compute->kernel].function)
                               : collective ? name_of(collective->pattern)
                                            : "");
  if (const auto* exchange = std::get_if<Exchange>(&task.work)) {
    for (const Message& message : own.messages_of(*exchange))
      visit(plan.sites[message.site], message.direction == Direction::send ? "send" : "recv");
  }
}

// A graph's task may be named without its layer.
bool has_label(const Plan& plan, const Site& site, const std::string& wanted) {
  if (site.label == none<NameId>) return false;
  const std::string& label = plan.names[site.label];
  return label == wanted || (plan.repeats && label.ends_with("." + wanted));
}

// A well-formed fault that has yet to meet a plan.
class FaultRequest {
 public:
  explicit FaultRequest(WrittenFault written) : written_(std::move(written)), fault_{read_type()} {
    check_keys();
    if (fault_.type != Fault::Type::jitter) require("rank");
    fault_.rank = Rank{whole("rank").value_or(index(none<Rank>))};
    fault_.peer = Rank{whole("peer").value_or(index(none<Rank>))};
    fault_.amount = read_amount();
    line_ = whole("line");
    step_ = whole("step").value_or(0);
    skip_ = whole("skip").value_or(0);
  }

  Fault in(const Plan& plan) const {
    for (const auto& [key, rank] : {std::pair("rank", fault_.rank), std::pair("peer", fault_.peer)}) {
      if (rank != none<Rank> && !plan.ranks.has(rank)) {
        refuse(key, fmt::format("there is no rank {}; the job has {}", index(rank),
                                counted(plan.ranks.size(), "rank")));
      }
    }
    return strikes_a_task() ? aimed(plan) : fault_;
  }

  bool strikes_a_task() const {
    return fault_.type == Fault::Type::stall || fault_.type == Fault::Type::crash;
  }

 private:
  [[noreturn]] void refuse(const Place& place, const std::string& cause) const {
    throw InputError(place, written_.flag + cause);
  }
  [[noreturn]] void refuse(std::string_view key, const std::string& cause) const {
    refuse(find(key) ? find(key)->place : written_.type.place, cause);
  }

  const WrittenFault::Word* find(std::string_view key) const {
    for (const WrittenFault::Entry& entry : written_.entries) {
      if (entry.key.text == key) return &entry.value;
    }
    return nullptr;
  }

  void require(std::string_view key) const {
    if (!find(key)) refuse(key, fmt::format("`{}` needs a `{}`", written_.type.text, key));
  }

  Fault::Type read_type() const try {
    return id_at<Fault::Type>(position_among(fault_type_names(), written_.type.text, "fault", {}));
  } catch (const InputError& error) {
    refuse(written_.type.place, error.cause());
  }

  void check_keys() const {
    const std::vector<std::string_view> keys = keys_of(fault_.type);
    for (const auto& [key, value] : written_.entries) {
      if (std::ranges::find(keys, key.text) == keys.end()) {
        std::vector<std::string> names(keys.size());
        std::ranges::transform(keys, names.begin(), ticked);
        refuse(key.place, fmt::format("`{}` has no {}; it takes {}", written_.type.text, ticked(key.text),
                                      listed(names)));
      }
      if (find(key.text) != &value) refuse(key.place, fmt::format("`{}` is given twice", key.text));
      if (value.text.empty()) refuse(value.place, fmt::format("`{}` needs a value", key.text));
    }
  }

  std::optional<double> number(std::string_view key, double least, bool is_whole) const {
    constexpr double most = 1e9;
    if (!find(key)) return std::nullopt;
    const std::string& text = find(key)->text;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool fits = value >= least && value <= most && (!is_whole || value == std::floor(value));
    if (error != std::errc() || end != text.data() + text.size() || !fits) {
      refuse(key, fmt::format("`{}` must be a {}number from {} to 1e9, not {}", key, is_whole ? "whole " : "",
                              least, ticked(text)));
    }
    return value;
  }

  std::optional<std::uint32_t> whole(std::string_view key) const {
    const std::optional<double> value = number(key, 0, true);
    return value ? std::optional(static_cast<std::uint32_t>(*value)) : std::nullopt;
  }

  double read_amount() const {
    if (fault_.type == Fault::Type::crash) return 0;
    const bool is_factor = fault_.type == Fault::Type::slow_rank;
    const std::string_view key = is_factor ? "factor" : "delay";
    if (fault_.type != Fault::Type::stall) require(key);
    return number(key, is_factor ? 1 : 0, false).value_or(Fault::forever);
  }

  bool matches(const Plan& plan, const Task& task) const {
    const WrittenFault::Word* wanted = find("task");
    bool found = false;
    for_each_alias(plan, plan.ranks[fault_.rank], task, [&](const Site& site, std::string_view name) {
      const bool is_named = !wanted || name == wanted->text || has_label(plan, site, wanted->text);
      found = found || (is_named && (!line_ || site.location.line == *line_));
    });
    return found;
  }

  std::vector<TaskId> targets(const Plan& plan) const {
    const auto& tasks = plan.ranks[fault_.rank].tasks;
    std::vector<TaskId> found;
    for (const TaskId task : tasks.ids()) {
      if (matches(plan, tasks[task])) found.push_back(task);
    }
    const auto prefer = [&](const auto& is_better) {
      if (std::ranges::any_of(found, is_better)) std::erase_if(found, std::not_fn(is_better));
    };
    if (!line_ && !find("task")) prefer([&](TaskId task) { return tasks[task].role == Role::launch; });
    if (const WrittenFault::Word* wanted = find("task")) {
      prefer([&](TaskId task) { return has_label(plan, plan.sites[tasks[task].site], wanted->text); });
    }
    // A blocking call is a call and a wait, and counts once.
    prefer([&](TaskId task) { return !std::holds_alternative<Wait>(tasks[task].work); });
    return found;
  }

  Fault aimed(const Plan& plan) const {
    if (step_ >= plan.steps) {
      refuse("step", fmt::format("there is no step {}; the job has {}, counted from 0", step_,
                                 counted(plan.steps, "step")));
    }
    Fault fault = fault_;
    std::uint64_t passed = 0;
    for (const TaskId task : targets(plan)) {
      const std::uint32_t acts = plan.ranks[fault.rank].tasks[task].acts;
      if (passed + acts > skip_) {
        fault.task = task;
        const std::uint64_t act = std::uint64_t{step_} * acts + skip_ - passed;
        if (act >= unbounded) refuse("step", "no run can be that long");
        fault.act = static_cast<std::uint32_t>(act);
        return fault;
      }
      passed += acts;
    }
    const std::string which = (find("task") ? " named " + ticked(find("task")->text) : "") +
                              (line_ ? fmt::format(" on line {}", *line_) : "");
    if (passed == 0)
      refuse(line_ ? "line" : "task", fmt::format("rank {} has no task{}", index(fault.rank), which));
    refuse("skip", fmt::format("`skip` must be below {}, the number of rank {}'s tasks{}", passed,
                               index(fault.rank), which));
  }

  WrittenFault written_;
  Fault fault_;
  std::optional<std::uint32_t> line_;
  std::uint32_t step_ = 0;
  std::uint32_t skip_ = 0;
};

}  // namespace

std::vector<WrittenFault> faults_from_flags(std::span<const std::string> values) {
  std::vector<WrittenFault> faults;
  for (const std::string& value : values) {
    if (value == "none") continue;
    std::size_t end = value.find(':');
    WrittenFault& fault = faults.emplace_back();
    fault.type.text = value.substr(0, end);
    fault.flag = fmt::format("--fault {}: ", value);
    while (end != std::string::npos) {
      const std::size_t begin = end + 1;
      end = value.find(',', begin);
      const std::string entry = value.substr(begin, end - begin);
      const std::size_t equals = entry.find('=');
      if (equals == std::string::npos)
        throw InputError(fault.flag + "write TYPE:KEY=VALUE,..., as in late_host:rank=1,delay=5");
      fault.entries.push_back({{entry.substr(0, equals)}, {entry.substr(equals + 1)}});
    }
  }
  return faults;
}

void add_faults(Scenario& scenario, std::span<const WrittenFault> faults) {
  if (faults.empty()) return;
  if (faults.size() > most_faults) {
    throw InputError(faults[most_faults].type.place,
                     fmt::format("a job can have {} faults at most", most_faults));
  }
  const std::vector<FaultRequest> requests(faults.begin(), faults.end());
  const auto add = [requests](Job& job) {
    for (const FaultRequest& request : requests) job.plan.faults.push_back(request.in(job.plan));
  };
  const bool needs_tasks = std::ranges::any_of(requests, &FaultRequest::strikes_a_task);
  amend_jobs(scenario, add, needs_tasks ? std::optional(Obstacle{Obstacle::Why::faults}) : std::nullopt);
}

}  // namespace rehearse::detail
