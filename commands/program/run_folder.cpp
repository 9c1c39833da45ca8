#include "commands/program/run_folder.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "record/log/log_file.h"
#include "record/log/parts.h"
#include "record/process/status.h"
#include "record/waiter/waiter.h"

namespace rehearse::detail {
namespace {

std::string failure_in(std::uint32_t rank, const std::string& ending) {
  std::string failure;
  std::istringstream part(ending);
  call_log::read_part(id_at<Rank>(rank), part, [&](const call_log::Framed& record) {
    call_log::End end;
    call_log::Decoder{record.fields}(end);
    failure = end.detail;
  });
  return failure;
}

}  // namespace

std::string RunFolder::name_of(std::uint32_t rank, std::string_view ending) {
  return fmt::format("{}.{}", rank, ending);
}

std::set<std::string> RunFolder::names() const {
  std::set<std::string> present;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error), end; entry != end; entry.increment(error))
    present.insert(entry->path().filename());
  return present;
}

std::string RunFolder::read(std::string_view name) const {
  std::ifstream file(fmt::format("{}/{}", path_, name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void RunFolder::write(std::string_view name, std::string_view bytes) const {
  const std::string target = fmt::format("{}/{}", path_, name);
  const std::string draft = target + ".new";
  if (!(std::ofstream(draft, std::ios::binary) << bytes << std::flush) ||
      std::rename(draft.c_str(), target.c_str()) != 0)
    throw MachineError(fmt::format("cannot write {}: {}", target, std::strerror(errno)));
}

RankSighting RunFolder::state_of(std::uint32_t rank, const std::set<std::string>& present) const {
  RankSighting state{.has_started = present.contains(name_of(rank, "started")),
                     .has_called = present.contains(name_of(rank, "status")),
                     .has_exited = present.contains(name_of(rank, "ending"))};
  if (state.has_exited) state.failure = failure_in(rank, read(name_of(rank, "ending")));
  if (!state.has_called) return state;
  recorder::Status status{};
  std::ifstream(fmt::format("{}/{}", path_, name_of(rank, "status")), std::ios::binary)
      .read(reinterpret_cast<char*>(&status), sizeof status);
  state.is_asleep = status.asleep_at > 0 && status.asleep_at == status.progress;
  state.is_blocked = state.is_asleep || (status.threads > 0 && status.blocked >= status.threads);
  state.has_logged_end = status.has_ended;
  state.is_held = status.is_held;
  state.is_log_full = status.is_full;
  state.process = status.process;
  state.progress = status.progress;
  return state;
}

RunFolder::View RunFolder::look() const {
  const std::set<std::string> present = names();
  View view;
  for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
    view.ranks.push_back(state_of(rank, present));
    const std::string refusal = name_of(rank, "refusal");
    // The file may be half written until the rank has exited.
    if (!view.refusal && view.ranks.back().has_exited && present.contains(refusal))
      view.refusal = read(refusal);
  }
  return view;
}

std::shared_ptr<std::stringstream> RunFolder::log(std::span<const RankSighting> ranks, call_log::End::How how,
                                                  std::string_view detail) const {
  using How = call_log::End::How;
  write("stuck", waiter::ending_of(How::stuck));
  write("stopped", waiter::ending_of(how, detail));
  std::vector<std::vector<std::string>> parts;
  for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
    const RankSighting& state = ranks[rank];
    const char* from_outside = how == How::gave_up && state.is_blocked ? "stuck" : "stopped";
    parts.push_back({fmt::format("{}/{}", path_, name_of(rank, "stray")),
                     fmt::format("{}/{}", path_, name_of(rank, "part")),
                     fmt::format("{}/{}", path_, state.has_exited ? name_of(rank, "ending") : from_outside)});
    if (how == How::stuck && state.is_asleep && state.is_running())
      parts.back().insert(parts.back().end() - 1, fmt::format("{}/{}", path_, name_of(rank, "asleep")));
  }
  auto joined = std::make_shared<std::stringstream>();
  call_log::join_parts(parts, *joined);
  return joined;
}

}  // namespace rehearse::detail
