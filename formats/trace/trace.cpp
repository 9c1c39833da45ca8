#include "formats/trace/trace.h"

#include <fmt/core.h>

#include <charconv>

#include "base/hash.h"
#include "formats/trace/crash_log.h"
#include "formats/trace/stored_hardware.h"
#include "formats/trace/stored_job.h"
#include "formats/trace/version_1.h"
#include "plan/validate.h"

// A trace is one line of text, `rehearse trace VERSION SIZE CHECKSUM`, and then SIZE bytes of archive.
namespace rehearse::detail {

void fields(Archive& archive, TraceInputs& inputs) { archive(inputs.seed, inputs.given); }

void fields(Archive& archive, Reenactment& reenactment) {
  archive(reenactment.command, reenactment.folder, reenactment.scripts, reenactment.nodes, reenactment.gpus,
          reenactment.gpu_bytes);
}

// A process that drives several GPUs is several ranks of the plan.
bool fits_ranks(const Reenactment& reenactment, std::size_t ranks) {
  const std::size_t processes = reenactment.scripts.size();
  return processes > 0 && processes <= ranks && reenactment.nodes > 0 && processes % reenactment.nodes == 0;
}

void fields(Archive& archive, Event& event) {
  const std::uint64_t stored =
      archive.number(std::uint64_t{index(event.task)} * 2 + index(event.phase), 0x1FFFFFFFFU);
  if (archive.is_reading()) event = {id_at<TaskId>(stored / 2), id_at<Phase>(stored % 2)};
}

namespace {

constexpr std::string_view magic = "rehearse trace ";

// Saved plans hold a job too, but not its hardware, which each command line gives anew.
void transfer_hardware(Archive& archive, std::shared_ptr<const Job>& job) {
  if (!job) Archive::refuse();
  // While reading, the job is a new one that nobody shares.
  archive(const_cast<Job&>(*job).hardware);
}

// Each time is stored as its distance from the one before, which takes two or three bytes.
void transfer_times(Archive& archive, const Journals& journals, std::optional<EventTimes>& times) {
  if (archive.number(times.has_value(), 1) == 0) return;
  if (archive.is_reading()) times.emplace(journals.size());
  for (const Rank rank : journals.ids()) {
    std::vector<std::uint64_t>& own = (*times)[rank];
    if (archive.is_reading()) own.resize(journals[rank].size());
    ENSURE(own.size() == journals[rank].size());
    std::uint64_t before = 0;
    for (std::uint64_t& time : own) {
      auto distance = static_cast<std::int64_t>(time - before);
      archive(distance);
      before += static_cast<std::uint64_t>(distance);
      if (archive.is_reading()) time = before;
    }
  }
}

void transfer(Archive& archive, Trace& trace) {
  archive.choice(trace.model, Model::first_use);
  archive.choice(trace.gravity, Severity::warning);
  if (archive.version() > 1) {
    archive(trace.job);
  } else if (archive.number(0, 1) != 0) {
    trace.job = std::make_shared<const Job>(read_job_of_version_1(archive));
  }
  archive(trace.journals, trace.inputs, trace.buffers_at_will, trace.is_crash_log);
  if (archive.version() > 2) {
    transfer_hardware(archive, trace.job);
    transfer_times(archive, trace.journals, trace.times);
    archive(trace.reenactment);
  }
  const std::string digest = digest_of(trace.journals);
  if (archive.bytes(digest) != digest) Archive::refuse();
}

// Takes a number and the character after it.
std::uint64_t take_number(std::string_view& bytes, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), number, base);
  const auto taken = static_cast<std::size_t>(end - bytes.data()) + 1;
  if (error != std::errc() || taken > bytes.size())
    throw InputError("its first line is cut short or damaged");
  bytes.remove_prefix(taken);
  return number;
}

Trace decode(std::string_view file) {
  std::string_view bytes = file;
  if (bytes.starts_with("\x1F\x8B")) throw InputError("it is compressed; unpack it with gunzip");
  if (bytes.starts_with("version https://git-lfs"))
    throw InputError("it is a Git LFS pointer; run `git lfs pull`");
  if (bytes.starts_with(magic) && bytes.substr(0, bytes.find('\n')).ends_with('\r'))
    throw InputError(
        "its line ends were converted; copy it again as binary, and mark `*.trace binary` in .gitattributes");
  if (!bytes.starts_with(magic)) throw InputError("it is not a trace, such as `check --trace FILE` saves");
  bytes.remove_prefix(magic.size());
  const std::uint64_t version = take_number(bytes, 10);
  if (version == 0 || version > job_version) {
    throw InputError(fmt::format("it has version {}, and this rehearse reads up to {}; use a newer one",
                                 version, job_version));
  }
  const std::uint64_t size = take_number(bytes, 10);
  const std::uint64_t checksum = take_number(bytes, 16);
  if (bytes.size() < size)
    throw InputError(fmt::format("it is truncated, with {} of its {} bytes", bytes.size(), size));
  const std::uint64_t trace_bytes = file.size() - bytes.size() + size;
  bytes = bytes.substr(0, size);
  if (hash_bytes(bytes) != checksum) throw InputError("it is corrupt: its checksum does not match");

  Trace trace;
  Archive archive = Archive::for_reading(static_cast<std::uint32_t>(version), bytes);
  transfer(archive, trace);
  if (!archive.is_at_end() || !trace.job || trace.journals.size() != trace.job->plan.ranks.size())
    Archive::refuse();
  if (trace.reenactment && !fits_ranks(*trace.reenactment, trace.journals.size())) Archive::refuse();
  if (trace.is_crash_log && trace.times) Archive::refuse();
  validate(*trace.job);
  if (trace.is_crash_log) {
    read_crash_log(file, trace_bytes, trace);
  } else if (file.size() > trace_bytes) {
    throw InputError("it is corrupt: it goes on after its end");
  }
  return trace;
}

}  // namespace

std::string encode_trace(const Trace& trace) {
  Archive archive = Archive::for_writing(job_version);
  transfer(archive, const_cast<Trace&>(trace));
  const std::string& body = archive.written();
  return fmt::format("{}{} {} {:016x}\n", magic, job_version, body.size(), hash_bytes(body)) + body;
}

Trace decode_trace(const std::string& path, std::string_view bytes) {
  try {
    return decode(bytes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: cannot replay this file: {}", path, error.cause()));
  }
}

}  // namespace rehearse::detail
