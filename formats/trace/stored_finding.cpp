#include "formats/trace/stored_finding.h"

#include "formats/trace/stored_job.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {

void fields(Archive& archive, Label& label) { archive(label.place.source, label.place.location, label.text); }

// Kinds are stored by name, because their order is that of a report and may change.
void fields(Archive& archive, Kind& kind) {
  const std::string_view name = archive.bytes(name_of(kind));
  if (archive.is_reading()) kind = id_at<Kind>(position_among(kind_names(), name, "kind", {}));
}

// Only its words are stored, so that causes can change from release to release.
void fields(Archive& archive, Finding& finding) {
  Explanation text;
  if (!archive.is_reading()) {
    const auto* stated = cause_if<causes::Stated>(finding);
    ENSURE(stated != nullptr);
    text = stated->text;
  }
  archive(finding.kind);
  archive.choice(finding.severity, Severity::warning);
  archive(text.message, text.labels, text.reasons, text.notes, text.help, finding.ranks, finding.culprits);
  if (archive.is_reading()) finding.cause = because(causes::Stated{std::move(text)});
}

}  // namespace rehearse::detail
