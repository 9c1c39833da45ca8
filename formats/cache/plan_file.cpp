// A plan file is two lines of text, `rehearse plan VERSION COMPILER` and a checksum, and then an archive of
// the key and the plan.
#include "formats/cache/plan_file.h"

#include <fmt/core.h>

#include <map>

#include "base/hash.h"
#include "formats/trace/stored_job.h"

namespace rehearse::detail {
namespace {

constexpr std::string_view plan_magic = "rehearse plan ";
constexpr std::uint32_t plan_version = 3;

// Stands in for a location by its position among the distinct ones, so that moving lines changes nothing.
class LocationNumbers {
 public:
  explicit LocationNumbers(const std::vector<Location>& known = {Location{}}) {
    for (Location location : known) replace(location);
  }

  void replace(Location& location) {
    const auto [entry, is_new] = numbers_.try_emplace(location, locations.size());
    if (is_new) locations.push_back(location);
    location = {.line = entry->second};
  }

  std::vector<Location> locations;

 private:
  std::map<Location, std::uint32_t> numbers_;
};

void write_schedule(Archive& archive, NamedSchedule schedule) { archive.number(index(schedule)); }

void write_schedule(Archive& archive, const Schedule& schedule) {
  archive.number(schedule.rows.size());
  for (const Row& row : schedule.rows) {
    archive.number(row.size());
    for (const Action& action : row) {
      archive.bytes(name_of(action));
      archive.number(action.overlaps_previous);
    }
  }
}

std::string first_line(std::string_view compiler) {
  return fmt::format("{}{} {}\n", plan_magic, plan_version, compiler);
}

std::string checksum_line(std::string_view body) { return fmt::format("{:016x}\n", hash_bytes(body)); }

std::string_view body_of(std::string_view file) {
  const std::string expected = first_line(compiler_version());
  if (!file.starts_with(plan_magic) || file.size() < expected.size())
    throw InputError("it is corrupt: it does not begin as a saved plan does");
  if (!file.starts_with(expected)) throw InputError("it is stale: another version of rehearse compiled it");
  file.remove_prefix(expected.size());
  const std::string_view body = file.substr(std::min(checksum_line("").size(), file.size()));
  if (!file.starts_with(checksum_line(body))) throw InputError("it is corrupt: its checksum does not match");
  return body;
}

}  // namespace

PlanKey::PlanKey(Graph graph, const CompileOptions& options) : source(options.source) {
  LocationNumbers numbers;
  for (Graph::Node& node : graph.nodes) {
    numbers.replace(node.location);
    auto* const input = std::get_if<Graph::Input>(&node.work);
    // A number in the script is part of its structure. A larger constant is as good as a weight.
    if (input && (input->role != Graph::Role::constant || node.type.count() > 1)) input->value = {};
  }
  for (Graph::Output& output : graph.fetches) numbers.replace(output.location);
  graph.steps = 1;
  locations = std::move(numbers.locations);

  Archive archive = Archive::for_writing(job_version);
  archive(graph);
  archive.number(options.rank_count);
  archive.number(index(options.backend));
  archive.number(index(options.client));
  archive.number(index(options.execution));
  archive.number(options.schedule.index());
  std::visit([&](const auto& schedule) { write_schedule(archive, schedule); }, options.schedule);
  bytes = archive.written();
}

std::string encode_plan_file(const PlanKey& key, Plan plan, std::string_view compiler) {
  LocationNumbers numbers(key.locations);
  for (Site& site : plan.sites) numbers.replace(site.location);
  ENSURE(numbers.locations.size() == key.locations.size() && plan.sources.size() == 1);
  plan.sources = {};
  plan.steps = 1;
  Archive archive = Archive::for_writing(job_version);
  archive.bytes(key.bytes);
  archive(plan);
  return first_line(compiler) + checksum_line(archive.written()) + archive.written();
}

Plan decode_plan_file(const PlanKey& key, std::string_view file) {
  Archive archive = Archive::for_reading(job_version, body_of(file));
  if (archive.bytes({}) != key.bytes)
    throw InputError("it is stale: it is for another graph or other options");
  Plan plan;
  archive(plan);
  if (!archive.is_at_end() || !plan.sources.empty() || !plan.faults.empty()) Archive::refuse();
  plan.sources.add(key.source);
  for (Site& site : plan.sites) {
    if (site.location.line >= key.locations.size()) Archive::refuse();
    site.location = key.locations[site.location.line];
  }
  return plan;
}

}  // namespace rehearse::detail
