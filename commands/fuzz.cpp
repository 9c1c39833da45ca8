#include "commands/fuzz.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "base/time_limit.h"
#include "checker/search/hang_search.h"
#include "checker/search/picks.h"
#include "commands/fuzz_variants.h"
#include "commands/open.h"
#include "commands/replay.h"
#include "commands/run.h"
#include "commands/stored_findings.h"
#include "commands/traces.h"
#include "formats/scenario/scenario.h"
#include "formats/scenario/tasks/write.h"
#include "formats/schedule/schedule_csv.h"
#include "fuzz/cases.h"
#include "fuzz/class_properties.h"
#include "fuzz/countdown.h"
#include "fuzz/outline_properties.h"
#include "fuzz/properties.h"
#include "plan/compiler/compile.h"
#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

struct Family {
  std::string name;
  std::function<Case(const Recipe&, const CaseOptions&)> make;
  bool is_for_classes = false;  // Its cases are too large for the explorer.
};

// A variant is written as its compiled plan, which carries its graph.
Family variants_of(const std::string& path, const FuzzOptions& options) {
  const TimeLimit time_limit(options.budget.seconds);
  const auto job = std::make_shared<const Job>(lower_with_seed(open_scenario(path, options.read), 0));
  if (job->reference.proof() != ValueProof::slices)
    throw InputError(
        fmt::format("{}: `fuzz` cannot vary this file, which has no logical graph; `rehearse compile` prints "
                    "it as a task graph",
                    path));
  return {"variant", [job, limits = options.read.limits](const Recipe& recipe, const CaseOptions& wanted) {
            constexpr std::uint32_t fewest_ranks = 4;
            const std::uint32_t ranks =
                wanted.ranks.value_or(std::max<std::uint32_t>(job->plan.ranks.size(), fewest_ranks));
            const auto schedule = id_at<NamedSchedule>(recipe.settings.back() % schedule_names().size());
            const Job variant =
                compile(varied(*job->reference.graph(), ranks, recipe), {.rank_count = ranks,
                                                                         .backend = job->plan.world().backend,
                                                                         .schedule = schedule,
                                                                         .client = job->client,
                                                                         .limits = limits});
            return Case{tasks_scenario_text(variant, {}), true};
          }};
}

std::vector<Family> families_for(const FuzzOptions& options, bool is_real) {
  if (options.path) return {variants_of(*options.path, options)};
  std::vector<Family> families{
      {"graph", graph_case}, {"program", program_case}, {"graph", graph_case}, {"wiring", wiring_case}};
  if (!is_real) {
    families.insert(families.end(),
                    {{"program", program_case}, {"schedule", schedule_case}, {"grid", symmetric_case, true}});
  }
  if (!options.family) return families;
  std::vector<std::string_view> names(families.size());
  std::ranges::transform(families, names.begin(), &Family::name);
  return {families[position_among(names, *options.family, "family", {})]};
}

Scenario read_case(const Case& made, const ReadOptions& options) {
  const ReadOptions own{.limits = options.limits};
  return made.is_schedule ? read_schedule(decode_text("case.csv", made.text), own)
                          : read_scenario(decode_text("case.yaml", made.text).source, own);
}

std::optional<Breach> first_breach_of_files(const Scenario& scenario, std::uint64_t seed, Tally& tally) {
  const auto job = std::make_shared<const Job>(lower_with_seed(scenario, seed));
  const PreparedPlan prepared(job->plan);
  const Journals journals =
      journals_of(prepared, random_run(prepared, Joins(prepared.pairing, Model::unbuffered), seed));
  const char* property = "a stored trace replays to its digest";
  ++tally[property];
  if (replay_trace(decode_trace("case.trace", trace_bytes({.job = job, .journals = journals})), {}).digest !=
      digest_of(journals))
    return Breach{property, "it gives another"};
  property = "a printed plan reads back to itself";
  ++tally[property];
  const std::string text = tasks_scenario_text(*job, {});
  if (tasks_scenario_text(lower_with_seed(read_case({text}, {}), 0), {}) != text)
    return Breach{property, "it prints differently the second time"};
  return std::nullopt;
}

std::optional<Breach> try_recipe(const Family& family, const Recipe& recipe, const CaseOptions& wanted,
                                 std::uint64_t seed, const FuzzOptions& options, Tally& tally,
                                 Case& made) try {
  made = family.make(recipe, wanted);
  const Scenario scenario = read_case(made, options.read);
  if (std::optional<Breach> breach = first_breach_of_outlines(scenario, seed, tally)) return breach;
  if (family.is_for_classes) return first_breach_of_classes(scenario, seed, tally);
  const std::optional<Breach> breach = first_breach(scenario, made.is_right, seed, tally);
  return breach ? breach : first_breach_of_files(scenario, seed, tally);
} catch (const InputError& error) {
  return Breach{"a well-formed case is accepted", error.what()};
}

FuzzSummary::Failure failure_of(std::uint64_t number, const Breach& breach, const Case& made,
                                const FuzzOptions& options) {
  FuzzSummary::Failure failure{number, breach.property, breach.message, made.text};
  failure.path = save_failing_case(failure, made.is_schedule ? ".csv" : ".yaml", options);
  return failure;
}

bool varies_own_plan(const FuzzOptions& options) {
  if (options.path && options.family) throw InputError("--family is for generated cases, so give it no file");
  if (options.path && has_own_plan(*options.path, options)) return true;
  if (!options.varied.empty() || !options.sweeps.empty() || !options.assume.empty() || options.read.backend)
    throw InputError(
        "--vary, --sweep, --assume and --backend need a task graph, a rank program or a schedule");
  return false;
}

}  // namespace

std::string save_failing_case(const FuzzSummary::Failure& failure, std::string_view ending,
                              const FuzzOptions& options) {
  if (options.shrink_path) {
    // The heading lets a later run know the file as its own. A schedule has no place for one.
    const std::string changes = failure.changes.empty() ? "" : ": " + printable(listed(failure.changes));
    const std::string heading =
        ending == ".csv"
            ? ""
            : fmt::format("# Shrunk from case {} of `rehearse fuzz`{}.\n", failure.number, changes);
    write_file(*options.shrink_path, heading + failure.text, FileKind::shrunk_scenario);
    return *options.shrink_path;
  }
  try {
    return keep_in_cache(failure.text, ending);
  } catch (const InputError&) {
    return {};  // The report says enough to repeat the case.
  }
}

FuzzSummary fuzz(const FuzzOptions& options, std::uint32_t threads,
                 const std::function<void(std::uint64_t runs)>& progress) {
  constexpr std::uint64_t cases_for_a_thread = 24;
  if (varies_own_plan(options)) return fuzz_variants(options, threads, progress);
  const std::vector<Family> families = families_for(options, false);
  const auto try_case = [&](std::uint64_t number, const Recipe& recipe, Tally& tally, Case& made) {
    return try_recipe(families[number % families.size()], recipe, {options.ranks}, mix(options.seed, number),
                      options, tally, made);
  };
  FuzzSummary summary{.seed = options.seed};
  Countdown countdown(options.budget, options.only_case);
  for (std::vector<std::uint64_t> numbers;
       !(numbers = countdown.take((options.path ? 1 : cases_for_a_thread) * threads)).empty();) {
    std::vector<Tally> tallies(numbers.size());
    std::vector<std::optional<Breach>> breaches(numbers.size());
    in_parallel(numbers.size(), threads, [&](std::size_t i) {
      Case made;
      breaches[i] = try_case(numbers[i], recipe_for(mix(options.seed, numbers[i])), tallies[i], made);
    });
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      ++summary.cases[families[numbers[i] % families.size()].name];
      for (const auto& [property, count] : tallies[i]) summary.properties[property] += count;
      if (!breaches[i]) continue;
      Case made;
      const Recipe simplest = simplest_recipe_for(mix(options.seed, numbers[i]), [&](const Recipe& recipe) {
        const std::optional<Breach> breach = try_case(numbers[i], recipe, tallies[i], made);
        return breach && breach->property == breaches[i]->property;
      });
      const Breach breach = try_case(numbers[i], simplest, tallies[i], made).value();
      summary.failure = failure_of(numbers[i], breach, made, options);
      return summary;
    }
    if (progress) progress(summary.runs());
  }
  return summary;
}

std::uint32_t ranks_for_real_cases(const FuzzOptions& options) {
  constexpr std::uint32_t usual_ranks = 4;
  const bool is_own = varies_own_plan(options);
  if (options.ranks) return *options.ranks;
  if (!is_own) return usual_ranks;
  const Limits& limits = options.read.limits;
  return processes_for(prepare_run(open_scenario(*options.path, options.read), {}, {}, limits), *options.path,
                       usual_process_limit);
}

void for_each_real_case(Team& team, const FuzzOptions& options, const FuzzSummary& summary,
                        const std::function<void(std::uint64_t number)>& run) {
  for (Countdown countdown(options.budget, options.only_case);; team.move_on()) {
    // The leader alone watches the clock and sees the results.
    if (team.leads()) {
      const std::vector<std::uint64_t> next = countdown.take(summary.failure ? 0 : 1);
      team.send_to_all(Topic::job, next.empty() ? "" : std::to_string(next[0]));
    }
    const std::string order = team.await(Topic::job).bytes;
    if (order.empty()) return;
    run(std::stoull(order));
  }
}

FuzzSummary fuzz_on_team(Team& team, const FuzzOptions& options, Device device, double timeout_seconds) {
  const char* property = "a right job equals eager on real ranks, in an order that the simulator accepts";
  const ExecutionOptions execution{
      .device = device, .timeout_seconds = timeout_seconds, .trace = {.is_saved = false}};
  if (varies_own_plan(options)) return fuzz_variants_on_team(team, options, execution);
  if (team.size() < 2) throw InputError("`fuzz --real` needs 2 ranks or more");
  const std::vector<Family> families = families_for(options, true);
  FuzzSummary summary{.seed = options.seed};
  const Limits& limits = options.read.limits;
  for_each_real_case(team, options, summary, [&](std::uint64_t number) {
    const Family& family = families[number % families.size()];
    const std::uint64_t seed = mix(options.seed, number);
    const Model model = seed % 2 == 0 || device == Device::cuda ? Model::unbuffered : Model::buffered;
    const Case made = family.make(recipe_for(seed), {team.size(), true});
    const std::optional<RunResult> result =
        run_on_team(team, prepare_run(read_case(made, options.read), {{model}, seed}, {}, limits),
                    fmt::format("case {}", number), execution, limits);
    if (!result) return;
    ++summary.cases[family.name];
    ++summary.properties[property];
    if (result->verdict != Verdict::passed)
      summary.failure =
          failure_of(number,
                     {property, result->findings.empty() ? notes_of(*result).back()
                                                         : explain(result->findings[0]).message},
                     made, options);
  });
  return summary;
}

}  // namespace rehearse::detail
