#include "formats/scenario/faults_key.h"

#include <fmt/core.h>

#include "base/text.h"
#include "script/interpreter.h"

namespace rehearse::detail {
namespace {

std::string fault_value(const ScenarioFile& file, const yaml::Node::Entry& entry, const Setting& setting,
                        script::Heap& heap) {
  const yaml::Node& node = *entry.value;
  const std::string subject = ticked(entry.key->text);
  const bool is_name = entry.key->text == "task";
  if (!node.is_scalar()) file.refuse(node, subject, is_name ? "a name" : "a number");
  if (is_name) return node.text;
  const auto expression = script::parse_expression(file.excerpt_of(node), setting.limits);
  script::Interpreter interpreter(*expression, heap);
  const script::Value value = interpreter.run(setting.variables);
  if (script::is<std::int64_t>(value)) return std::to_string(value.get<std::int64_t>());
  if (script::is<double>(value)) return fmt::format("{}", value.get<double>());
  file.refuse(node, fmt::format("{} must be a number, not {}", subject, script::a_type(value)));
}

}  // namespace

std::vector<WrittenFault> read_faults(const ScenarioFile& file, const Setting& setting) {
  using Type = yaml::Node::Type;
  const yaml::Node* list = file.find("faults");
  if (!list || list->type == Type::null) return {};
  if (list->type != Type::list) file.refuse(*list, "`faults`", "a list");
  script::Heap heap(setting.limits);
  std::vector<WrittenFault> faults;
  for (const yaml::Node* item : list->items) {
    if (item->entries.size() != 1 || item->entries[0].value->type != Type::map)
      file.refuse(*item, "write each fault as its type and a map, as in `- late_host: {rank: 1, delay: 5}`");
    const auto& [type, map] = item->entries[0];
    WrittenFault& fault = faults.emplace_back();
    fault.type = {type->text, file.place_of(*type)};
    for (const yaml::Node::Entry& entry : map->entries) {
      fault.entries.push_back({{entry.key->text, file.place_of(*entry.key)},
                               {fault_value(file, entry, setting, heap), file.place_of(*entry.value)}});
    }
  }
  return faults;
}

}  // namespace rehearse::detail
