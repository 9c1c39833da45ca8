#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "formats/read_options.h"
#include "formats/scenario/setting.h"
#include "formats/scenario/yaml.h"
#include "plan/job.h"
#include "script/parse.h"

namespace rehearse::detail {

// The top level of a scenario file.
class ScenarioFile : public yaml::Document {
 public:
  using Document::Document;

  // The value of a key, or null if the key is not there.
  const yaml::Node* find(std::string_view key) const;
  // Null if the key is not there.
  std::shared_ptr<const script::Script> script_at(std::string_view key, const Limits& limits) const;
  std::shared_ptr<const script::Script> script_of(const yaml::Node& node, std::string_view key,
                                                  const Limits& limits) const;
};

Setting read_setting(const ScenarioFile& file, const ReadOptions& options);
// Of a key such as `steps`: a positive int, or an expression of the params. It is 1 if the key is not there.
std::uint32_t read_count(const ScenarioFile& file, std::string_view key, const Setting& setting);
std::uint32_t count_in(const ScenarioFile& file, const yaml::Node& node, std::string_view key,
                       const Setting& setting);
// A size such as `80GiB`, or an expression of the params.
std::optional<std::uint64_t> read_memory_limit(const ScenarioFile& file, const Setting& setting);
// The position of the key's value among two `names`, or 0 if the key is not there.
std::size_t choice_at(const ScenarioFile& file, std::string_view key,
                      std::span<const std::string_view> names);

// A form is one way to say what the ranks do. Its reader gets what every form shares, and reads its own keys.
using Lowering = std::function<Job(const Picker&)>;
using FormReader = Lowering(const ScenarioFile& file, const Setting& setting);

FormReader read_program_form;
FormReader read_graph_form;
FormReader read_tasks_form;
FormReader read_model_form;

}  // namespace rehearse::detail
