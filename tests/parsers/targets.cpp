// A libFuzzer target for each parser, of which REHEARSE_PARSER names one. Whatever a parser accepts is
// checked too. Any end but a result or an `InputError` is a bug.
#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <sstream>

#include "base/files.h"
#include "base/hash.h"
#include "checker/check.h"
#include "checker/order/horizon.h"
#include "formats/cache/plan_file.h"
#include "formats/models/graphnet/graphnet.h"
#include "formats/models/lower.h"
#include "formats/models/onnx/onnx.h"
#include "formats/models/sizes.h"
#include "formats/npy.h"
#include "formats/scenario/cluster.h"
#include "formats/scenario/faults.h"
#include "formats/scenario/scenario.h"
#include "formats/schedule/schedule_csv.h"
#include "formats/trace/trace.h"
#include "record/flight_recorder/diagnose.h"
#include "record/log/log_file.h"
#include "record/log/lower.h"
#include "record/log/scenario_text.h"

namespace rehearse::detail {
namespace {

// So low that no input takes long.
ReadOptions modest_options() {
  ReadOptions options;
  options.limits.script_steps.most = 20'000;
  options.limits.ranks.most = 16;
  options.limits.tasks.most = 2'000;
  options.limits.tensor_bytes.most = 1U << 16U;
  return options;
}

void check_briefly(const Scenario& scenario) {
  check(scenario, {assumptions_for(scenario.backend, {}, true), {.runs = 4}, modest_options().limits});
}

Scenario scenario_in(std::string_view text) {
  return read_scenario(decode_text("fuzz.yaml", text).source, modest_options());
}

void fuzz_script(std::string_view text) {
  std::string scenario = "version: 1\nranks: 2\nprogram: |\n  ";
  for (const char c : text) scenario += c == '\n' ? "\n  " : std::string(1, c);
  check_briefly(scenario_in(scenario));
}

// No mutation would get past the checksum, so the input is only the version's digit and the body.
void fuzz_trace(std::string_view input) {
  if (input.empty()) return;
  const std::string_view body = input.substr(1);
  const Trace trace = decode_trace("fuzz.trace", fmt::format("rehearse trace {} {} {:016x}\n{}", input[0],
                                                             body.size(), hash_bytes(body), body));
  require_within(trace.job->plan, modest_options().limits.tasks);
  const PreparedPlan prepared(trace.job->plan);
  const Joins joins(prepared.pairing, trace.model, trace.buffers_at_will);
  judge_run(*trace.job, prepared, joins, replay(prepared, joins, trace.journals), trace.gravity,
            modest_options().limits);
}

void fuzz_fault(std::string_view text) {
  Scenario scenario = scenario_in("version: 1\nranks: 2\nprogram: all_reduce(compute('F'))\n");
  add_faults(scenario, faults_from_flags(std::vector{std::string(text)}));
  check_briefly(scenario);
}

// The input is the body of a file for this graph.
void fuzz_plan(std::string_view body) {
  static const Job job =
      scenario_in("version: 1\nranks: 2\ngraph: |\n  with placement([0]): fetch('y', feed('x', [4]))\n")
          .lower({});
  static const CompileOptions options{.rank_count = 2, .source = job.plan.sources.items[0]};
  static const PlanKey key(*job.reference.graph(), options);
  static const std::string saved = encode_plan_file(key, job.plan);
  const std::string file =
      fmt::format("{}\n{:016x}\n{}", saved.substr(0, saved.find('\n')), hash_bytes(body), body);
  check_briefly({[&](const Picker&) {
    return job_of_plan(decode_plan_file(key, file), *job.reference.graph(), options);
  }});
}

// A form feed ends each of a sample's files.
void fuzz_graphnet(std::string_view text) {
  const auto next = [&](const char* path) {
    const std::string_view file = text.substr(0, text.find('\f'));
    text.remove_prefix(std::min(file.size() + 1, text.size()));
    return decode_text(path, file).source;
  };
  ReadOptions options = modest_options();
  options.limits.script_steps.most = 2'000'000;
  options.limits.file_bytes.most = options.limits.tensor_bytes.most;
  const GraphNetFiles files{next("model.py"), next("weight_meta.py"), nullptr, next("constraints.py")};
  check_briefly(model::bare_scenario(read_graphnet(files, options.limits), options));
}

// Its folder does not exist, so no side file is read.
void fuzz_onnx(std::string_view bytes) {
  ReadOptions options = modest_options();
  options.limits.file_bytes.most = 1U << 16U;
  const model::ImportedModel network = decode_onnx("no-such-folder/fuzz.onnx", bytes, options.limits);
  for (const std::string_view symbol : model::symbols_of(network)) options.params.emplace_back(symbol, "2");
  check_briefly(model::bare_scenario(network, options));
}

void fuzz_onnx_tensor(std::string_view bytes) {
  decode_onnx_tensor("no-such-folder/fuzz.pb", bytes, modest_options().limits.tensor_bytes);
}

// One log stands for two ranks.
void fuzz_dump(std::string_view bytes) {
  const Limits limits = modest_options().limits;
  dumps::Folder folder{{dumps::decode_dump(bytes, limits)}};
  folder.dumps.push_back(folder.dumps[0]);
  folder.dumps[1].rank = Rank{1};
  dumps::diagnose(folder, {}, limits);
}

void fuzz_log(std::string_view bytes) {
  const auto log = std::make_shared<std::stringstream>(std::string(bytes));
  Limits limits = modest_options().limits;
  limits.file_bytes.most = 1U << 20U;
  check_briefly(call_log::open_log(log, "fuzz.calls", {}, limits));
  check_briefly(scenario_in(call_log::as_scenario(*log, "fuzz.calls", limits)));
}

// No mutation of a record would get past a log's checksums, so the input is what both of two ranks wrote.
void fuzz_records(std::string_view records) {
  std::ostringstream bytes;
  call_log::LogWriter log(bytes, {.ranks = 2});
  for (const Rank rank : {Rank{0}, Rank{1}}) {
    std::istringstream part(std::string(call_log::part_header).append(records));
    call_log::read_part(rank, part, [&](const call_log::Framed& record) { log.add_encoded(rank, record); });
  }
  log.finish();
  fuzz_log(bytes.view());
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string, Target> targets{
      {"scenario", [](std::string_view text) { check_briefly(scenario_in(text)); }},
      {"script", fuzz_script},
      {"cluster",
       [](std::string_view text) {
         read_cluster_file(decode_text("fuzz.cluster", text).source, modest_options().limits);
       }},
      {"schedule",
       [](std::string_view text) {
         check_briefly(read_schedule(decode_text("fuzz.csv", text), modest_options()));
       }},
      {"npy",
       [](std::string_view bytes) { decode_npy("fuzz.npy", bytes, modest_options().limits.tensor_bytes); }},
      {"onnx", fuzz_onnx},
      {"pb", fuzz_onnx_tensor},
      {"trace", fuzz_trace},
      {"plan", fuzz_plan},
      {"graphnet", fuzz_graphnet},
      {"dump", fuzz_dump},
      {"log", fuzz_log},
      {"records", fuzz_records},
      {"fault", fuzz_fault}};
  const char* name = std::getenv("REHEARSE_PARSER");
  return targets.at(name ? name : "scenario");
}

}  // namespace
}  // namespace rehearse::detail

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) try {
  static const auto target = rehearse::detail::chosen_target();
  target({bytes, size});
  return 0;
} catch (const rehearse::detail::InputError&) {
  return 0;
}
