#include "formats/trace/stored_finding.h"

#include "formats/trace/stored_job.h"

namespace rehearse::detail {

void fields(Archive& archive, Label& label) { archive(label.place.source, label.place.location, label.text); }

// Kinds are stored by name, because their order is that of a report and may change.
void fields(Archive& archive, Kind& kind) {
  const std::string_view name = archive.bytes(name_of(kind));
  if (archive.is_reading()) kind = id_at<Kind>(position_among(kind_names(), name, "kind", {}));
}

void fields(Archive& archive, Finding& finding) {
  archive(finding.kind);
  archive.choice(finding.severity, Severity::warning);
  archive(finding.message, finding.labels, finding.reasons, finding.notes, finding.help, finding.ranks,
          finding.culprits);
}

}  // namespace rehearse::detail
