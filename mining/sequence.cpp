#include "mining/sequence.h"

#include <string_view>
#include <unordered_map>

#include "base/hash.h"

namespace rehearse::detail::mining {
namespace {

enum class Operand : std::uint8_t { absent, weight, activation };

// A tensor that depends on an input.
struct Activation {
  Link last_seen;
  std::uint32_t live_from;
};

using Activations = std::unordered_map<std::string_view, Activation>;

void count_live_tensors(std::vector<Step>& steps, std::uint32_t first, const Activations& activations) {
  std::vector<std::int64_t> changes(steps.size() - first + 1);
  for (const auto& [name, activation] : activations) {
    if (activation.last_seen.step == Link::never) continue;
    ++changes[activation.live_from - first];
    --changes[activation.last_seen.step + 1 - first];
  }
  std::int64_t live = 0;
  for (std::size_t i = first; i < steps.size(); ++i)
    steps[i].live_before = static_cast<std::uint32_t>(live += changes[i - first]);
}

}  // namespace

void Sequence::add(const model::ImportedModel& model) {
  const auto first = static_cast<std::uint32_t>(steps.size());
  Activations activations;
  for (const model::Input& input : model.inputs) activations[input.name] = {.live_from = first};
  for (std::uint32_t position = 0; position < model.nodes.size(); ++position) {
    const model::Node& node = model.nodes[position];
    Step step{hash_bytes(node.op), model_count, position, static_cast<std::uint32_t>(links.size())};
    Link here{static_cast<std::uint32_t>(steps.size())};
    for (const std::string& name : node.inputs) {
      const auto found = activations.find(name);
      const bool is_activation = found != activations.end();
      if (is_activation) links.push_back(std::exchange(found->second.last_seen, here));
      step.token = mix(step.token, index(is_activation  ? Operand::activation
                                         : name.empty() ? Operand::absent
                                                        : Operand::weight));
      ++here.slot;
    }
    if (links.size() == step.first_link) continue;
    for (const std::string& name : node.outputs) {
      if (!name.empty()) activations[name] = {here, here.step + 1};
      ++here.slot;
    }
    step.token = mix(step.token, node.outputs.size());
    steps.push_back(step);
  }
  count_live_tensors(steps, first, activations);
  ++model_count;
}

std::span<const Link> Sequence::links_of(std::uint32_t step) const {
  const std::size_t end = step + 1 < steps.size() ? steps[step + 1].first_link : links.size();
  return std::span(links).subspan(steps[step].first_link, end - steps[step].first_link);
}

std::uint64_t extend_hash(std::uint64_t hash, std::uint64_t token, std::span<const Link> links,
                          std::uint32_t first) {
  hash = mix(hash, token);
  for (const Link& link : links) {
    const bool leaves = link.step == Link::never || link.step < first;
    hash = mix(hash, leaves ? 0 : std::uint64_t{link.step - first + 1} << 32U | link.slot);
  }
  return hash;
}

std::uint64_t structural_hash(const Sequence& sequence, Run run) {
  std::uint64_t hash = 0;
  for (std::uint32_t step = run.first; step < run.end(); ++step)
    hash = extend_hash(hash, sequence.steps[step].token, sequence.links_of(step), run.first);
  return hash;
}

}  // namespace rehearse::detail::mining
