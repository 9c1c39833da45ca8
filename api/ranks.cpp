// Real runs. Only one process runs the user's code: it prepares each job, and the ranks are sent that.

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "api/rank_messages.h"
#include "api/run_options.h"
#include "base/files.h"
#include "base/text.h"
#include "commands/run.h"
#include "commands/stored_findings.h"
#include "exec/supervisor/launcher.h"
#include "graph/operators.h"

namespace rehearse {
namespace {

using detail::Team;

// Names the folder in which ranks that `run` has started find the request and leave the answer.
constexpr const char* folder_variable = "REHEARSE_RUN_FOLDER";
// As the program's exit statuses. With either, the answer is the error's message.
constexpr int bad_input_status = 2;
constexpr int machine_status = 4;

// What `with_ranks` has set up.
struct Crew {
  Team* team = nullptr;  // Only under `mpirun`.
  std::vector<std::string_view> operators = detail::operator_names();
  std::mutex one_run_at_a_time;
};
Crew* current_crew = nullptr;

std::string read_letter_file(const std::string& path) {
  return detail::read_file(path, detail::Limits{}.tensor_bytes);
}

void write_letter_file(const std::string& path, std::string_view bytes) {
  detail::write_file(path, bytes, detail::FileKind::internal);
}

// Only the leader gets a result.
std::optional<Result> do_share(Team& team, std::string_view bytes) {
  team.meet(0);  // Until all have the request, a dismissal would mean the end of the program.
  RunRequest request = decode_request(bytes);
  std::vector<Fetch> fetches;
  const detail::ExecutionOptions options{.timeout_seconds = request.timeout_seconds,
                                         .fetches = keeping_fetches(std::move(request.fetches), fetches),
                                         .trace = {request.trace_path},
                                         .draw = request.pictures.drawing()};
  const detail::Limits limits =
      limits_of({.tasks = request.most_tasks, .tensor_bytes = request.most_tensor_bytes});
  auto result =
      detail::run_on_team(team, detail::decode_trace("the job", request.trace), "the job", options, limits);
  if (!result) return std::nullopt;
  request.pictures.write(*result, "run");
  Result made = outer(*result);
  made.fetches = std::move(fetches);
  return made;
}

[[noreturn]] void serve_leader(Team& team) {
  try {
    for (;; team.regroup()) {
      const detail::ControlMessage request = team.await(detail::Topic::job);
      try {
        do_share(team, request.bytes);
      } catch (const std::exception& error) {
        team.tell_leader(error);
      }
    }
  } catch (const Team::Dismissed&) {
    team.leave(0);
  }
}

Result lead_run(Team& team, const std::string& request) {
  team.send_to_all(detail::Topic::job, request);
  std::optional<Result> result;
  try {
    result = do_share(team, team.await(detail::Topic::job).bytes);
  } catch (const std::exception&) {
    team.regroup();
    throw;
  }
  team.regroup();
  return std::move(*result);
}

int answer_request(Team& team, const std::string& folder) try {
  write_letter_file(folder + "/answer", encode_result(lead_run(team, read_letter_file(folder + "/request"))));
  return 0;
} catch (const std::exception& error) {
  write_letter_file(folder + "/answer", error.what());
  return dynamic_cast<const detail::InputError*>(&error) ? bad_input_status : machine_status;
}

Result run_on_new_ranks(std::uint32_t ranks, const std::string& request, detail::Seconds timeout) {
  if (const std::uint64_t most = detail::usual_process_limit.most; ranks > most)
    throw InputError(fmt::format("`run` starts at most {} ranks by itself, not {}; use mpirun", most, ranks));
  const detail::TemporaryFolder folder;
  write_letter_file(folder.path() + "/request", request);
  write_letter_file(folder.path() + "/answer", "the ranks ended without an answer");
  const int status = detail::launch_ranks(ranks, {}, timeout, {{folder_variable, folder.path()}});
  const std::string answer = read_letter_file(folder.path() + "/answer");
  if (status == bad_input_status) throw InputError(answer);
  if (status != 0) throw MachineError(answer);
  return decode_result(answer);
}

void require_known_to_ranks(const detail::Job& job, const Crew& crew) {
  const auto require_known = [&](const detail::Operator* op) {
    if (op && std::ranges::count(crew.operators, op->name) == 0)
      throw InputError(fmt::format("the ranks do not know the operator {}; define it before `with_ranks`",
                                   detail::ticked(op->name)));
  };
  for (const detail::Kernel& kernel : job.plan.kernels)
    require_known(std::get_if<detail::Operator>(&kernel.function));
  if (!job.reference.graph()) return;
  for (const detail::Graph::Node& node : job.reference.graph()->nodes)
    require_known(std::get_if<detail::Operator>(&node.work));
}

int call_with_crew(Team* team, const std::function<int()>& body) {
  Crew crew{team};
  const auto forget = [](Crew**) { current_crew = nullptr; };
  const std::unique_ptr<Crew*, decltype(forget)> scope(&current_crew, forget);
  current_crew = &crew;
  return body();
}

}  // namespace

int with_ranks(const std::function<int()>& body) {
  if (current_crew) return body();
  if (!detail::launched_rank()) return call_with_crew(nullptr, body);
  return with_public_errors([&]() -> int {
    Team team(detail::Seconds(detail::ExecutionOptions{}.timeout_seconds),
              [](const std::exception& error) { std::fprintf(stderr, "error: %s\n", error.what()); });
    if (!team.leads()) serve_leader(team);
    const char* folder = std::getenv(folder_variable);
    team.leave(folder ? answer_request(team, folder) : call_with_crew(&team, body));
  });
}

Result run(const Scenario& scenario, const RunOptions& options) {
  if (!current_crew)
    throw InputError("`run` needs ranks: make `main` return `rehearse::with_ranks(RUN_ALL_TESTS)`");
  const std::scoped_lock lock(current_crew->one_run_at_a_time);
  return with_public_errors([&] {
    require_valid(options);
    const std::optional<std::string> trace_path = trace_options_of(options.trace).path;
    const PicturePaths pictures{options.report, options.perfetto};
    pictures.require_writable();
    const auto& state = Internals::state_of(scenario);
    const detail::Trace trace = detail::prepare_run(scenario_to_run(state, options, false),
                                                    choice_of(options), feeds_of(options), state.limits);
    require_known_to_ranks(*trace.job, *current_crew);
    const detail::Inputs refuses_bad_feeds(*trace.job, options.seed, trace.inputs.value().given);
    const auto ranks = static_cast<std::uint32_t>(trace.job->plan.ranks.size());
    const std::string request =
        encode_request({trace_bytes(trace), options.timeout_seconds, trace_path, options.fetches, pictures,
                        state.limits.tasks.most, state.limits.tensor_bytes.most});
    Team* const team = current_crew->team;
    if (!team) return run_on_new_ranks(ranks, request, detail::Seconds(options.timeout_seconds));
    if (ranks != team->size())
      throw InputError(fmt::format("the job is for {}, but mpirun started {}", detail::counted(ranks, "rank"),
                                   detail::counted(team->size(), "process", "processes")));
    return lead_run(*team, request);
  });
}

}  // namespace rehearse
