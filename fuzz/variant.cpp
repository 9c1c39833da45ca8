#include "fuzz/variant.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "base/overloaded.h"
#include "plan/fault_text.h"
#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// Most faults that depend on a size show at one of these.
constexpr std::uint32_t largest_small_size = 8;

template <class Items>
auto drawn_from(const Items& items, Random& random) {
  return *std::next(items.begin(), random.below(static_cast<std::uint32_t>(items.size())));
}

// A size of 0 is seldom meant to work, so only a param that is 0 or less in the file goes below 1.
std::int64_t least_value_for(std::int64_t written) { return std::min<std::int64_t>(written, 1); }

std::int64_t some_int_near(std::int64_t written, Random& random) {
  if (written < 1) return written + 1 + random.below(3);
  if (random.below(2) == 0) return 1 + random.below(largest_small_size);
  const std::int64_t size = std::min(written, std::int64_t{1} << 60);
  const auto any = static_cast<std::int64_t>(random.next() % static_cast<std::uint64_t>(2 * size));
  return std::max<std::int64_t>(drawn_from(std::array{size - 1, size + 1, size / 2, 2 * size, any}, random),
                                1);
}

// YAML's versions agree on a float only if it has a point.
std::string float_text(double value) {
  std::string text = fmt::format("{:g}", value);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string some_value(const Dial& dial, Random& random) {
  return std::visit(
      Overloaded{[](bool written) { return std::string(written ? "false" : "true"); },
                 [&](std::int64_t written) { return std::to_string(some_int_near(written, random)); },
                 [&](double written) {
                   return float_text(written * drawn_from(std::array{0.1, 0.5, 2.0, 10.0}, random));
                 },
                 [&](const std::vector<std::string>& values) { return drawn_from(values, random); }},
      dial.values);
}

std::vector<std::string> values_before(const std::string& value, const Dial& dial) {
  if (const auto* listed_values = std::get_if<std::vector<std::string>>(&dial.values)) {
    const auto end = std::ranges::find(*listed_values, value);
    return {
        listed_values->begin(),
        listed_values->begin() + std::min<std::ptrdiff_t>(end - listed_values->begin(), largest_small_size)};
  }
  const auto* written = std::get_if<std::int64_t>(&dial.values);
  if (!written) return {};
  std::int64_t size = 0;
  std::from_chars(value.data(), value.data() + value.size(), size);
  // Faults come and go with a size, so the small values are all tried, and then ever larger ones.
  std::vector<std::string> values;
  for (std::int64_t less = least_value_for(*written); less < size;
       less += less < largest_small_size ? 1 : less)
    values.push_back(std::to_string(less));
  return values;
}

std::uint32_t line_of_site(const Plan& plan, SiteId site) {
  return site == none<SiteId> ? 0 : plan.sites[site].location.line;
}

// An edge across ranks is several edges with one site. The least of their depths is the one that was written.
std::map<SiteId, std::uint32_t> written_depths(const Plan& plan) {
  std::map<SiteId, std::uint32_t> depths;
  if (!plan.repeats) return depths;
  for (const RankPlan& rank : plan.ranks) {
    for (const Edge& edge : rank.edges) {
      if (line_of_site(plan, edge.site) == 0 || edge.depth == 0 || edge.depth == unbounded) continue;
      std::uint32_t& least = depths.try_emplace(edge.site, edge.depth).first->second;
      least = std::min(least, edge.depth);
    }
  }
  return depths;
}

void make_room_for(RankPlan& rank, const Edge& edge) {
  const std::uint64_t run = std::max(rank.tasks[edge.from].acts / rank.tasks[edge.to].acts, 1U);
  const auto slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(edge.depth * run, unbounded - 1));
  for_each_access(rank, rank.tasks[edge.from], [&](const Access& access) {
    Buffer& buffer = rank.buffers[access.buffer];
    if (access.use == Use::write && buffer.initially == Initially::unwritten)
      buffer.slots = std::max(buffer.slots, slots);
  });
}

// Depths from the one that the line has in the file towards `depth`, without either.
std::vector<std::uint32_t> depths_on_the_way(std::uint32_t line, std::uint32_t depth, const Plan& plan) {
  std::set<std::uint32_t> written;
  for (const auto& [site, own] : written_depths(plan)) {
    if (line_of_site(plan, site) == line) written.insert(own);
  }
  if (written.empty()) return {};
  const bool is_deeper = depth > *written.rbegin();
  const std::int64_t distance = std::int64_t{*written.rbegin()} - depth;
  std::vector<std::uint32_t> depths;
  for (std::int64_t step = std::abs(distance) / 2; step > 0; step /= 2)
    depths.push_back(static_cast<std::uint32_t>(is_deeper ? depth - step : depth + step));
  return depths;
}

bool applies_in(const Plan& plan, const Fault& fault) {
  if (fault.rank == none<Rank>) return true;
  return plan.ranks.has(fault.rank) &&
         (fault.task == none<TaskId> || plan.ranks[fault.rank].tasks.has(fault.task));
}

}  // namespace

std::map<std::string, std::string> some_params(const std::vector<Dial>& dials, Random& random) {
  // Params often constrain each other, so many variants change only one or two.
  const auto count = static_cast<std::uint32_t>(dials.size());
  const std::uint32_t changes = count == 0 ? 0 : 1 + random.below(count);
  std::map<std::string, std::string> params;
  for (const Dial& dial : dials) {
    const bool is_listed = std::holds_alternative<std::vector<std::string>>(dial.values);
    if (is_listed || random.below(count + 1) < changes) params[dial.name] = some_value(dial, random);
  }
  return params;
}

std::map<std::uint32_t, std::uint32_t> some_depths(const Plan& plan, Random& random) {
  constexpr std::uint32_t most_changes = 3;
  constexpr std::uint32_t deepest = 1U << 12U;
  const std::map<SiteId, std::uint32_t> written = written_depths(plan);
  std::map<std::uint32_t, std::uint32_t> depths;
  for (std::uint32_t left = written.empty() ? 0 : random.below(most_changes + 1); left > 0; --left) {
    const auto [site, own] = drawn_from(written, random);
    const std::uint32_t depth = std::min(own, deepest);
    depths[line_of_site(plan, site)] =
        std::max(drawn_from(std::array{1U, 2U, 3U, depth - 1, depth + 1, 2 * depth}, random), 1U);
  }
  return depths;
}

std::map<std::uint32_t, double> some_cost_factors(const Plan& plan, Random& random) {
  constexpr std::uint32_t most_changes = 4;
  std::set<std::uint32_t> lines;
  for (const RankPlan& rank : plan.ranks) {
    for (const Task& task : rank.tasks) {
      const auto* compute = std::get_if<Compute>(&task.work);
      if (compute && plan.kernels[compute->kernel].cost > 0) lines.insert(line_of_site(plan, task.site));
    }
  }
  std::map<std::uint32_t, double> factors;
  for (std::uint32_t left = lines.empty() ? 0 : random.below(most_changes + 1); left > 0; --left) {
    const std::uint32_t line = drawn_from(lines, random);
    factors[line] = drawn_from(std::array{0.1, 0.5, 2.0, 10.0}, random);
  }
  return factors;
}

std::vector<Fault> some_delays(const Plan& plan, Random& random) {
  using Type = Fault::Type;
  constexpr std::uint32_t most_delays = 3;
  double longest = 0;
  for (const Kernel& kernel : plan.kernels) longest = std::max(longest, kernel.cost);
  std::vector<Fault> delays;
  for (std::uint32_t left = random.below(most_delays + 1); left > 0; --left) {
    Fault fault{drawn_from(
        std::array{Type::late_host, Type::slow_rank, Type::slow_link, Type::jitter, Type::stall}, random)};
    fault.rank = Rank{random.below(static_cast<std::uint32_t>(plan.ranks.size()))};
    fault.amount = drawn_from(std::array{1.5, 3.0, 10.0}, random);
    if (fault.type != Type::slow_rank && longest > 0) fault.amount *= longest;
    const auto tasks = static_cast<std::uint32_t>(plan.ranks[fault.rank].tasks.size());
    if (tasks == 0) continue;
    if (fault.type == Type::stall) fault.task = TaskId{random.below(tasks)};
    delays.push_back(fault);
  }
  return delays;
}

void change_depths(Plan& plan, const Variant& variant, const Limit& slots) {
  if (variant.depths.empty() || !plan.repeats) return;
  std::uint64_t held = 0;
  const std::map<SiteId, std::uint32_t> written = written_depths(plan);
  for (RankPlan& rank : plan.ranks) {
    for (Edge& edge : rank.edges) {
      const auto change = variant.depths.find(line_of_site(plan, edge.site));
      if (change == variant.depths.end() || edge.depth == 0 || edge.depth == unbounded) continue;
      const bool is_data = edge.kind == EdgeKind::data;
      // The edge into a send counts values, of which a token may have several.
      const std::uint64_t values =
          is_data && rank.tasks[edge.to].is_call() ? edge.depth / written.at(edge.site) : 1;
      edge.depth =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(change->second * values, unbounded - 1));
      if (is_data) make_room_for(rank, edge);
    }
    for (const Buffer& buffer : rank.buffers) held += buffer.slots;
  }
  if (held > slots.most) throw InputError(slots.refusal("the number of slots in buffers"));
}

void change_timing(Plan& plan, const Variant& variant) {
  // Tasks of other lines may share a kernel, so each line gets copies.
  std::map<std::pair<std::uint32_t, KernelId>, KernelId> copies;
  for (RankPlan& rank : plan.ranks) {
    for (Task& task : rank.tasks) {
      auto* compute = std::get_if<Compute>(&task.work);
      const auto change = variant.cost_factors.find(line_of_site(plan, task.site));
      if (!compute || change == variant.cost_factors.end()) continue;
      const auto [copy, is_new] = copies.try_emplace({change->first, compute->kernel});
      if (is_new) {
        Kernel kernel = plan.kernels[compute->kernel];
        kernel.cost *= change->second;
        copy->second = plan.kernels.add(std::move(kernel));
      }
      compute->kernel = copy->second;
    }
  }
  for (const Fault& fault : variant.delays) {
    if (applies_in(plan, fault)) plan.faults.push_back(fault);
  }
}

std::vector<Variant> simpler_than(const Variant& variant, const std::vector<Dial>& dials, const Plan& plan) {
  std::vector<Variant> simpler;
  const auto another = [&]() -> Variant& { return simpler.emplace_back(variant); };
  if (!variant.cost_factors.empty() || !variant.delays.empty())
    simpler.push_back({variant.params, variant.depths});
  for (const auto& [line, depth] : variant.depths) another().depths.erase(line);
  for (const auto& [name, value] : variant.params) another().params.erase(name);
  for (const auto& [line, factor] : variant.cost_factors) another().cost_factors.erase(line);
  for (const Fault& fault : variant.delays) std::erase(another().delays, fault);
  for (const auto& [name, value] : variant.params) {
    for (const std::string& less : values_before(value, *std::ranges::find(dials, name, &Dial::name)))
      another().params[name] = less;
  }
  for (const auto& [line, depth] : variant.depths) {
    for (const std::uint32_t nearer : depths_on_the_way(line, depth, plan)) another().depths[line] = nearer;
  }
  return simpler;
}

std::vector<std::string> changes_in(const Variant& variant, const Plan& plan) {
  std::vector<std::string> changes;
  changes.reserve(variant.params.size() + variant.depths.size() + variant.cost_factors.size());
  for (const auto& [name, value] : variant.params) changes.push_back(fmt::format("{}={}", name, value));
  for (const auto& [line, depth] : variant.depths)
    changes.push_back(fmt::format("depth {} on line {}", depth, line));
  for (const auto& [line, factor] : variant.cost_factors)
    changes.push_back(fmt::format("{:g} times the cost on line {}", factor, line));
  for (const Fault& fault : variant.delays) {
    if (applies_in(plan, fault)) changes.push_back(text_of(plan, fault));
  }
  return changes;
}

}  // namespace rehearse::detail
