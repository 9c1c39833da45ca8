#include "commands/mine.h"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "commands/host_data.h"
#include "formats/models/read_model.h"
#include "formats/models/sizes.h"
#include "mining/excerpts.h"
#include "mining/patterns.h"

namespace rehearse::detail {
namespace {

// What an earlier run wrote to `out` is left out.
std::vector<std::string> models_under(const std::string& path, const std::string& out) try {
  namespace fs = std::filesystem;
  if (model::is_model_path(path)) return {path};
  if (!fs::exists(path)) throw InputError(fmt::format("{}: there is no such file or folder", path));
  std::vector<std::string> paths;
  for (auto entry = fs::is_directory(path) ? fs::recursive_directory_iterator(path)
                                           : fs::recursive_directory_iterator();
       entry != fs::end(entry); ++entry) {
    std::error_code ignored;
    const bool is_hidden =
        entry->path().filename().string().starts_with('.') || fs::equivalent(entry->path(), out, ignored);
    const bool is_model = !is_hidden && model::is_model_path(entry->path());
    if (is_model) paths.push_back(entry->path());
    if (is_hidden || is_model) entry.disable_recursion_pending();
  }
  if (paths.empty())
    throw InputError(
        fmt::format("{}: `mine` needs an ONNX model, a GraphNet sample, or a folder that has some", path));
  std::ranges::sort(paths);
  return paths;
} catch (const std::filesystem::filesystem_error& error) {
  throw InputError(fmt::format("{}: cannot read it: {}", error.path1().string(), error.code().message()));
}

model::Sizes sizes_in(const ReadOptions& read) {
  model::Sizes sizes;
  for (const auto& [name, text] : read.params) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), sizes[name]);
    if (error != std::errc() || end != text.data() + text.size() || sizes[name] < 0)
      throw InputError(fmt::format("--set {}={}: a size must be a whole number", name, text));
  }
  return sizes;
}

// Of a tree, only one model is in memory at a time. Those that hold an example are read again.
class Miner {
 public:
  Miner(const std::string& out, const ReadOptions& read)
      : limits_(read.limits), sizes_(sizes_in(read)), summary_{.folder = out} {}

  void read_all(const std::vector<std::string>& paths) {
    model::Sizes unused = sizes_;
    for (const std::string& path : paths) {
      try {
        latest_ = model::read_model(path, limits_);
      } catch (const InputError& error) {
        if (summary_.models.empty() && &path == &paths.back()) throw;
        summary_.notes.push_back(fmt::format("left out {}", error.what()));
        continue;
      }
      summary_.models.push_back(path);
      sequence_.add(latest_);
      if (sequence_.steps.size() > limits_.tasks.most)
        throw InputError(limits_.tasks.refusal("the number of operators"));
      for (const std::string_view symbol : model::symbols_of(latest_)) unused.erase(std::string(symbol));
    }
    if (!unused.empty())
      throw InputError(
          fmt::format("--set names {}, which is no size of a model", ticked(unused.begin()->first)));
  }

  MiningSummary finish(const MiningOptions& options) && {
    summary_.operators = sequence_.steps.size();
    const std::vector<mining::Pattern> patterns = mining::find_patterns(sequence_, options);
    std::map<std::uint32_t, std::vector<std::size_t>> by_model;
    for (const mining::Pattern& pattern : patterns) {
      by_model[sequence_.steps[pattern.starts[0]].model].push_back(summary_.subgraphs.size());
      summary_.subgraphs.push_back(summary_of(pattern));
    }
    make_folder(summary_.folder);
    for (const MinedSubgraph& subgraph : summary_.subgraphs)
      require_replaceable(file_of(subgraph), FileKind::mined_scenario);
    for (const auto& [number, positions] : by_model) {
      const bool is_latest = number + 1 == summary_.models.size();
      const model::ImportedModel network =
          is_latest ? std::move(latest_) : model::read_model(summary_.models[number], limits_);
      const mining::SubgraphCutter cutter(network, sizes_, limits_);
      const mining::Excerpts excerpts(summary_.models[number], cutter, limits_);
      for (const std::size_t position : positions) {
        const mining::Nodes nodes = first_nodes_of(patterns[position]);
        write_scenario(network, cutter, nodes, summary_.subgraphs[position]);
        write_model(excerpts, nodes, summary_.subgraphs[position]);
      }
    }
    return std::move(summary_);
  }

 private:
  MinedSubgraph summary_of(const mining::Pattern& pattern) const {
    const std::vector<mining::Step>& steps = sequence_.steps;
    MinedSubgraph subgraph{
        .hash = fmt::format("{:016x}", pattern.hash),
        .share = static_cast<double>(pattern.covered_steps()) / static_cast<double>(steps.size())};
    for (const std::uint32_t start : pattern.starts)
      subgraph.occurrences.push_back(
          {steps[start].model, steps[start].node, steps[start + pattern.length - 1].node});
    return subgraph;
  }

  mining::Nodes first_nodes_of(const mining::Pattern& pattern) const {
    mining::Nodes nodes;
    for (const mining::Step& step : std::span(sequence_.steps).subspan(pattern.starts[0], pattern.length))
      nodes.push_back(step.node);
    return nodes;
  }

  void write_scenario(const model::ImportedModel& network, const mining::SubgraphCutter& cutter,
                      const mining::Nodes& nodes, MinedSubgraph& subgraph) {
    const std::string& path = summary_.models[subgraph.occurrences[0].model];
    if (subgraph.occurrences[0].last >= network.nodes.size())
      throw InputError(fmt::format("{}: it changed while it was mined", path));
    for (const std::uint32_t position : nodes) subgraph.operators.push_back(network.nodes[position].op);
    std::string text = fmt::format("# {} that occur {} times. This is the first, nodes {} to {} of {}.\n",
                                   counted(nodes.size(), "operator"), subgraph.occurrences.size(),
                                   nodes.front(), nodes.back(), printable(path));
    if (const std::optional<std::string> obstacle = cutter.obstacle_to(nodes)) {
      subgraph.is_opaque = true;
      text += fmt::format("# Its kernels are opaque, because {}.\n", printable(*obstacle));
      if (obstructed_.insert(path).second)
        summary_.notes.push_back(
            fmt::format("some subgraphs of {} have opaque kernels, because {}", path, *obstacle));
    }
    text += cutter.scenario_for(nodes);
    make_folder(file_of(subgraph).parent_path());
    write_file(file_of(subgraph), text, FileKind::mined_scenario);
  }

  // The scenario has shown that the folder is ours.
  void write_model(const mining::Excerpts& excerpts, const mining::Nodes& nodes, MinedSubgraph& subgraph) {
    mining::Files files;
    try {
      files = excerpts.files_for(nodes, subgraph.folder());
    } catch (const InputError& error) {
      const std::string& path = summary_.models[subgraph.occurrences[0].model];
      if (!subgraph.is_opaque && without_models_.insert(path).second)
        summary_.notes.push_back(
            fmt::format("{} of {} has only a scenario, because {}", subgraph.folder(), path, error.cause()));
    }
    for (const auto& [name, bytes] : files)
      write_file(file_of(subgraph).replace_filename(name), bytes, FileKind::internal);
    subgraph.has_model = !files.empty();
  }

  std::filesystem::path file_of(const MinedSubgraph& subgraph) const {
    return std::filesystem::path(summary_.folder) / subgraph.folder() / "scenario.yaml";
  }

  Limits limits_;
  model::Sizes sizes_;
  MiningSummary summary_;
  mining::Sequence sequence_;
  model::ImportedModel latest_;
  // The models that have a note on either.
  std::set<std::string> obstructed_;
  std::set<std::string> without_models_;
};

}  // namespace

MiningSummary mine(const std::string& path, const std::string& out, const MiningOptions& options,
                   const ReadOptions& read) {
  if (options.min_length > options.max_length) throw InputError("--min-length cannot be above --max-length");
  Miner miner(out, read);
  miner.read_all(models_under(path, out));
  return std::move(miner).finish(options);
}

}  // namespace rehearse::detail
