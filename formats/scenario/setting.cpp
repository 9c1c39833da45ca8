#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/scenario/form.h"
#include "script/interpreter.h"

namespace rehearse::detail {
namespace {

using script::Constant;
using script::Variable;
using yaml::Node;

const std::vector<Node::Entry>& entries_at(const ScenarioFile& file, std::string_view key,
                                           std::string_view expected) {
  static const Node absent{Node::Type::null, 0};
  const Node& node = file.find(key) ? *file.find(key) : absent;
  if (node.type != Node::Type::map && node.type != Node::Type::null) file.refuse(node, ticked(key), expected);
  return node.entries;
}

std::vector<Variable> read_params(const ScenarioFile& file) {
  std::vector<Variable> params;
  for (const auto& [key, value] : entries_at(file, "params", "a map from names to values")) {
    if (!script::is_name(key->text)) file.refuse(*key, "a param's name", "one that a script can use");
    if (key->text == "rank" || key->text == "world") {
      file.refuse(*key, fmt::format("scripts already have `{}`; give the param another name", key->text));
    }
    params.push_back({key->text, file.constant_of(*value)});
  }
  return params;
}

bool is_number_or_bool(const Constant& constant) {
  return std::holds_alternative<bool>(constant.value) ||
         std::holds_alternative<std::int64_t>(constant.value) ||
         std::holds_alternative<double>(constant.value);
}

// The value is YAML, as it would be in the file.
void override_param(std::vector<Variable>& params, const std::string& name, const std::string& text,
                    const Limits& limits) {
  const auto param = std::ranges::find(params, name, &Variable::name);
  if (param == params.end()) {
    std::vector<std::string_view> names(params.size());
    std::ranges::transform(params, names.begin(), &Variable::name);
    throw InputError(fmt::format("the file has no param {}{}", ticked(name), suggestion(name, names)));
  }
  const yaml::Document document(std::make_shared<const Source>("--set", text), limits);
  Constant value = text.empty() ? Constant{text} : document.constant_of(document.root());
  // Or `--set overlap=flase` would be a str, which counts as true.
  if (is_number_or_bool(param->value) && std::holds_alternative<std::string>(value.value)) {
    throw InputError(fmt::format("{} is a number or a bool in the file, and this is neither", ticked(name)));
  }
  param->value = std::move(value);
}

// Of an int, a list of ints, or an expression of the params that gives either.
struct Integers {
  std::vector<std::int64_t> values;
  bool is_list = false;
};

// A group may list thousands of ranks, so a plain number skips the interpreter.
Integers integers_of(const ScenarioFile& file, const Node& node, const Setting& setting, script::Heap& heap,
                     const std::string& subject) {
  if (!node.is_scalar()) file.refuse(node, subject, "an int, or an expression of the params");
  if (node.text.find_first_not_of("0123456789") == std::string::npos) {
    const Constant constant = file.constant_of(node);
    if (const auto* integer = std::get_if<std::int64_t>(&constant.value)) return {{*integer}};
  }
  const auto expression = script::parse_expression(file.excerpt_of(node), setting.limits);
  script::Interpreter interpreter(*expression, heap);
  const script::Value value = interpreter.run(setting.variables);
  Integers result{.is_list = script::items_of(value) || script::is<const script::Range*>(value)};
  const auto add = [&](script::Value item) {
    if (!script::is<std::int64_t>(item))
      script::fail("{} must be an int, not {}", subject, script::a_type(item));
    result.values.push_back(item.get<std::int64_t>());
  };
  try {
    if (result.is_list) {
      for (const script::Value& item : script::collect(heap, value)) add(item);
    } else {
      add(value);
    }
  } catch (const script::Fault& fault) {
    file.refuse(node, fault.cause);
  }
  return result;
}

std::uint32_t read_rank_count(const ScenarioFile& file, const Setting& setting, script::Heap& heap) {
  const Node* node = file.find("ranks");
  if (!node) file.refuse(file.root(), "the scenario needs `ranks`, the number of its ranks");
  const Integers ranks = integers_of(file, *node, setting, heap, "`ranks`");
  if (ranks.is_list) file.refuse(*node, "`ranks` must be a number, not a list");
  const std::int64_t count = ranks.values[0];
  if (count < 1) file.refuse(*node, fmt::format("`ranks` must be at least 1, not {}", count));
  const auto most = std::min<std::uint64_t>(setting.limits.ranks.most, index(none<Rank>) - 1);
  if (static_cast<std::uint64_t>(count) > most) {
    file.refuse(*node, setting.limits.ranks.refusal(fmt::format("a job of {} ranks", with_commas(count))));
  }
  return static_cast<std::uint32_t>(count);
}

std::vector<Rank> read_members(const ScenarioFile& file, const std::string& name, const Node& list,
                               const Setting& setting, script::Heap& heap) {
  if (!list.is_scalar() && list.type != Node::Type::list)
    file.refuse(list, "the group " + name, "a list of ranks");
  std::vector<Rank> members;
  for (const Node* node : list.is_scalar() ? std::vector{&list} : list.items) {
    const Integers ranks = integers_of(file, *node, setting, heap, "a member of " + name);
    if (ranks.is_list != list.is_scalar()) file.refuse(*node, "the group " + name, "a list of ranks");
    for (const std::int64_t rank : ranks.values) {
      if (rank < 0 || rank >= setting.rank_count) {
        file.refuse(*node, fmt::format("the group {} has rank {}, but the ranks are 0 to {}", name, rank,
                                       setting.rank_count - 1));
      }
      members.push_back(id_at<Rank>(static_cast<std::size_t>(rank)));
    }
  }
  if (members.empty()) file.refuse(list, fmt::format("the group {} has no members", name));
  std::vector<Rank> sorted = members;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    file.refuse(list, fmt::format("the group {} has rank {} twice", name, index(*twice)));
  }
  return members;
}

Backend read_backend(const ScenarioFile& file, const Node* node) {
  if (!node) return Backend::nccl;
  if (!node->is_scalar()) file.refuse(*node, "`backend`", "a name such as `nccl`");
  return backend_named(node->text, file.place_of(*node));
}

// A plain list is a set of ranks. In the long form, `{ranks: [...], backend: NAME}`, they keep their order.
NamedGroup read_group(const ScenarioFile& file, const Node::Entry& entry, const Setting& setting,
                      script::Heap& heap) {
  NamedGroup group{entry.key->text};
  const std::string name = ticked(group.name);
  if (entry.value->type != Node::Type::map) {
    group.members = read_members(file, name, *entry.value, setting, heap);
    std::ranges::sort(group.members);
    return group;
  }
  constexpr std::array<std::string_view, 2> parts{"ranks", "backend"};
  for (const auto& [key, value] : entry.value->entries) {
    if (position_among(parts, key->text, "key of a group", file.place_of(*key)) == 0) {
      group.members = read_members(file, name, *value, setting, heap);
    } else {
      group.backend = read_backend(file, value);
    }
  }
  if (group.members.empty()) file.refuse(*entry.value, fmt::format("the group {} needs `ranks`", name));
  return group;
}

}  // namespace

std::uint32_t read_count(const ScenarioFile& file, std::string_view key, const Setting& setting) {
  const Node* node = file.find(key);
  return node ? count_in(file, *node, key, setting) : 1;
}

std::uint32_t count_in(const ScenarioFile& file, const Node& node, std::string_view key,
                       const Setting& setting) {
  constexpr std::int64_t most = std::int64_t{1} << 30;
  script::Heap heap(setting.limits);
  const Integers count = integers_of(file, node, setting, heap, ticked(key));
  if (count.is_list || count.values[0] < 1 || count.values[0] > most)
    file.refuse(node, ticked(key), "a number from 1 to 2**30");
  return static_cast<std::uint32_t>(count.values[0]);
}

std::optional<std::uint64_t> read_memory_limit(const ScenarioFile& file, const Setting& setting) {
  const Node* node = file.find("memory_limit");
  if (!node) return std::nullopt;
  if (const auto bytes = bytes_in(node->text); bytes && node->is_scalar()) return bytes;
  script::Heap heap(setting.limits);
  const Integers bytes = integers_of(file, *node, setting, heap, "`memory_limit`");
  if (bytes.is_list || bytes.values[0] < 0)
    file.refuse(*node, "`memory_limit`", "a size such as 4096 or 80GiB");
  return bytes.values[0];
}

std::size_t choice_at(const ScenarioFile& file, std::string_view key,
                      std::span<const std::string_view> names) {
  const Node* node = file.find(key);
  if (!node) return 0;
  if (!node->is_scalar()) file.refuse(*node, ticked(key), fmt::format("`{}` or `{}`", names[0], names[1]));
  return position_among(names, node->text, fmt::format("value of `{}`", key), file.place_of(*node));
}

Setting read_setting(const ScenarioFile& file, const ReadOptions& options) {
  Setting setting{.backend = read_backend(file, file.find("backend")),
                  .variables = read_params(file),
                  .limits = options.limits,
                  .feeds = options.feeds};
  for (const auto& [name, text] : options.params) {
    try {
      override_param(setting.variables, name, text, options.limits);
    } catch (const InputError& error) {
      throw InputError({file.source()}, fmt::format("--set {}={}: {}", name, text, error.cause()));
    }
  }
  script::Heap heap(options.limits);  // One budget for all the expressions.
  setting.rank_count = options.rank_count.value_or(read_rank_count(file, setting, heap));
  setting.variables.push_back({"world", {std::int64_t{setting.rank_count}}});
  for (const Node::Entry& entry : entries_at(file, "groups", "a map from names to lists of ranks")) {
    NamedGroup group = read_group(file, entry, setting, heap);
    if (group.name != "world") {
      setting.groups.push_back(std::move(group));
    } else if (group.members.size() != setting.rank_count || !std::ranges::is_sorted(group.members) ||
               group.backend) {
      file.refuse(*entry.key, "the group `world` always holds every rank; give this one another name");
    }
  }
  return setting;
}

}  // namespace rehearse::detail
