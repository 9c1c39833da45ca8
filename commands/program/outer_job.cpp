#include "commands/program/outer_job.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "commands/program/launch.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

constexpr Seconds outer_round{0.02};
constexpr Seconds least_time_to_meet{10};
constexpr Seconds time_to_answer{10};

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<int> socket_of_hydra() {
  const std::string number = variable_or_empty("PMI_FD");
  return number.empty() ? std::nullopt : std::optional(std::atoi(number.c_str()));
}

// Hydra gives its ranks no name for the job. But each machine's proxy is told the port of `mpiexec`.
std::string control_port_of_hydra() {
  ucred proxy{};
  socklen_t size = sizeof proxy;
  if (getsockopt(socket_of_hydra().value_or(-1), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0) return {};
  std::ifstream words(fmt::format("/proc/{}/cmdline", proxy.pid));
  std::string word;
  while (std::getline(words, word, '\0') && word != "--control-port") continue;
  return std::getline(words, word, '\0') ? word.substr(word.rfind(':') + 1) : "";
}

// Otherwise Hydra takes a rank that was killed before MPI_Finalize for a crash of the job.
void take_leave_of_hydra() {
  const std::optional<int> socket = socket_of_hydra();
  constexpr std::string_view request = "cmd=finalize\n";
  if (!socket || send(*socket, request.data(), request.size(), MSG_NOSIGNAL) < 0) return;
  const timeval patience{.tv_sec = 1};
  setsockopt(*socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::array<char, 256> answer{};
  recv(*socket, answer.data(), answer.size(), 0);
}

bool is_on_one_machine() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    if (const char* ranks = std::getenv(name)) return std::strtoul(ranks, nullptr, 10) == launched_size();
  }
  return variable_or_empty("SLURM_STEP_NUM_NODES") == "1";
}

// Every rank of a job finds the same one, and no other job does.
std::string meeting_folder() {
  std::string job = variable_or_empty("PMIX_NAMESPACE");
  if (job.empty()) job = control_port_of_hydra();
  if (job.empty()) job = variable_or_empty("SLURM_JOB_ID") + "." + variable_or_empty("SLURM_STEP_ID");
  std::erase_if(job, [](char letter) { return letter == '/' || letter == ':' || letter == ' '; });
  const std::string temporary = variable_or_empty("TMPDIR");
  const std::filesystem::path parent = !is_on_one_machine() ? "." : temporary.empty() ? "/tmp" : temporary;
  return (std::filesystem::absolute(parent) / fmt::format("rehearse-{}-{}", getuid(), job))
      .lexically_normal();
}

// Its name can be guessed, and it says what to run.
bool is_own_folder(const std::string& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == getuid();
}

void remove_folder(const RunFolder& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder.path(), ignored);
}

std::string line_of_command(std::span<const std::string> command) {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

// Returns false if the time has run out, or a signal has come.
bool wait_until(const std::function<bool()>& is_done, Seconds patience) {
  const Clock::time_point end = later_by(Clock::now(), patience);
  while (!is_done()) {
    if (Clock::now() > end || is_signal_put_off()) return false;
    std::this_thread::sleep_for(outer_round);
  }
  return true;
}

// A rank writes through a mapping, which reaches another machine only when it is flushed.
void flush_files_of(std::uint32_t rank, const RunFolder& folder) {
  for (const char* ending : {"part", "status"}) {
    const std::string path = folder.path() + "/" + RunFolder::name_of(rank, ending);
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    fdatasync(file);
    close(file);
  }
}

// Whether rank 0 has said this or gone further, or this rank must end anyway.
bool is_time_to(const char* order, const RunFolder& folder) {
  const std::set<std::string> present = folder.names();
  return present.empty() || present.contains(order) || present.contains("leave") || is_signal_put_off();
}

void run_own_rank(std::uint32_t rank, const RunFolder& folder) {
  StartedRanks own(folder, folder.read("start"), rank, false);
  while (!is_time_to("stop", folder)) {
    own.wait(outer_round);
    if (!is_on_one_machine()) flush_files_of(rank, folder);
  }
  own.stop();
  flush_files_of(rank, folder);
}

std::optional<int> follow_rank_zero(std::uint32_t rank, const RunFolder& folder, const std::string& command) {
  constexpr Seconds for_ever = std::chrono::years(1);
  const auto answer = [&](const char* ending, std::string_view bytes) {
    if (is_own_folder(folder.path())) folder.write(RunFolder::name_of(rank, ending), bytes);
  };
  answer("here", command);
  wait_until([&] { return is_time_to("start", folder); }, for_ever);
  if (!is_time_to("leave", folder)) run_own_rank(rank, folder);
  answer("stopped", "");
  wait_until([&] { return is_time_to("leave", folder); }, for_ever);
  const std::string status = folder.read("leave");
  if (status.empty()) return std::nullopt;
  take_leave_of_hydra();
  answer("left", "");
  // Rank 0 must not be killed before it has cleared up.
  wait_until([&] { return folder.names().empty(); }, time_to_answer);
  return std::atoi(status.c_str());
}

}  // namespace

std::optional<OuterPlace> outer_place() {
  const std::optional<std::uint32_t> ranks = launched_size();
  if (const std::optional<std::uint32_t> rank = launched_rank(); rank && ranks)
    return OuterPlace{*rank, *ranks};
  // A shell in an allocation is a step of one task.
  const std::string task = variable_or_empty("SLURM_PROCID");
  if (task.empty() || ranks.value_or(1) == 1) return std::nullopt;
  return OuterPlace{static_cast<std::uint32_t>(std::stoul(task)), ranks.value_or(1)};
}

OuterJob::OuterJob(std::uint32_t ranks) : folder_(meeting_folder(), ranks) {
  if (mkdir(folder_.path().c_str(), 0700) != 0)
    throw MachineError(fmt::format("cannot make {}: {}", folder_.path(), std::strerror(errno)));
}

OuterJob::~OuterJob() { remove_folder(folder_); }

Seconds OuterJob::lag() { return Seconds(is_on_one_machine() ? 0 : 2); }

std::vector<Rank> OuterJob::await(std::string_view answer, Seconds patience) const {
  std::vector<Rank> missing;
  const auto have_answered = [&] {
    const std::set<std::string> present = folder_.names();
    missing.clear();
    for (std::uint32_t rank = 1; rank < folder_.ranks(); ++rank) {
      if (!present.contains(RunFolder::name_of(rank, answer))) missing.push_back(id_at<Rank>(rank));
    }
    return missing.empty();
  };
  wait_until(have_answered, patience);
  return missing;
}

void OuterJob::start(std::span<const std::string> command, std::string_view orders, Seconds timeout) {
  is_used_ = true;
  if (const auto missing = await("here", std::max(timeout, least_time_to_meet)); !missing.empty()) {
    throw MachineError(fmt::format(
        "{} did not come to {}; every rank must run `rehearse capture`{}", ranks_text(missing),
        folder_.path(),
        is_on_one_machine() ? " with the same TMPDIR" : ", in a working folder that all the machines share"));
  }
  for (std::uint32_t rank = 1; rank < folder_.ranks(); ++rank) {
    const std::string theirs = folder_.read(RunFolder::name_of(rank, "here"));
    if (theirs == line_of_command(command)) continue;
    throw InputError(
        fmt::format("rank {} is given another command than rank 0, {}; give all ranks one script "
                    "that chooses by the rank, so that the job can be run again",
                    rank, ticked(theirs)));
  }
  folder_.write("start", orders);
}

void OuterJob::stop() {
  folder_.write("stop", "");
  await("stopped", time_to_answer);
  // `mpirun` may have bound this process to one core, which the later runs would all have to share.
  cpu_set_t cores;
  std::memset(&cores, 0xFF, sizeof cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

void OuterJob::leave(int status) {
  take_leave_of_hydra();
  if (!is_own_folder(folder_.path())) return;
  folder_.write("leave", std::to_string(status));
  await("left", time_to_answer);
  remove_folder(folder_);
}

int serve_outer_job(OuterPlace place, std::span<const std::string> command, Seconds timeout) {
  const RunFolder folder(meeting_folder(), place.ranks);
  std::signal(SIGINT, SIG_IGN);  // Rank 0 gets it too, and still has something to say.
  // Longer than rank 0 waits, so that it is the one to speak.
  const Seconds patience = std::max(timeout, least_time_to_meet) + 2 * time_to_answer;
  std::optional<int> status;
  with_signals_put_off([&] {
    if (!wait_until([&] { return is_own_folder(folder.path()); }, patience)) return;
    status = follow_rank_zero(place.rank, folder, line_of_command(command));
    if (!status) remove_folder(folder);
  });
  if (!status)
    throw MachineError(fmt::format("rank {} has no word from rank 0 in {}", place.rank, folder.path()));
  return *status;
}

}  // namespace rehearse::detail
