#include "api/rank_messages.h"

#include "formats/trace/archive.h"

namespace rehearse::detail {

// None of these numbers is negative.
void fields(Archive& archive, int& number) { number = static_cast<int>(archive.number(number, INT32_MAX)); }

void fields(Archive& archive, rehearse::Location& location) {
  archive(location.file, location.line, location.column);
}

void fields(Archive& archive, rehearse::Finding& finding) {
  archive.choice(finding.kind, rehearse::Kind::crash);
  archive.choice(finding.severity, rehearse::Severity::warning);
  archive(finding.message, finding.locations, finding.ranks, finding.culprits, finding.under);
}

void fields(Archive& archive, Tensor& tensor);  // With the rest of a stored job.

void fields(Archive& archive, rehearse::Fetch& fetch) {
  Tensor value = Internals::inner(fetch.value);
  archive(fetch.name, fetch.rank, fetch.step, value);
  if (archive.is_reading()) fetch.value = Internals::outer(value);
}

void fields(Archive& archive, rehearse::Result& result) {
  archive.choice(result.verdict, rehearse::Verdict::inconclusive);
  archive(result.findings, result.fetches, result.digest, result.trace, result.text, result.json);
}

void fields(Archive& archive, RunRequest& request) {
  archive(request.trace, request.timeout_seconds, request.trace_path, request.fetches,
          request.pictures.report, request.pictures.perfetto, request.most_tasks, request.most_tensor_bytes);
}

}  // namespace rehearse::detail

namespace rehearse {
namespace {

template <class ControlMessage>
std::string encode_message(ControlMessage& message) {
  detail::Archive archive = detail::Archive::for_writing(1);
  archive(message);
  return archive.written();
}

template <class ControlMessage>
ControlMessage decode_message(std::string_view bytes) {
  ControlMessage message;
  detail::Archive::for_reading(1, bytes)(message);
  return message;
}

}  // namespace

std::string encode_request(RunRequest request) { return encode_message(request); }
RunRequest decode_request(std::string_view bytes) { return decode_message<RunRequest>(bytes); }
std::string encode_result(Result result) { return encode_message(result); }
Result decode_result(std::string_view bytes) { return decode_message<Result>(bytes); }

}  // namespace rehearse
