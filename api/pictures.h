#pragma once

#include <string>

#include "api/internals.h"
#include "base/files.h"
#include "report/html.h"
#include "report/perfetto.h"
#include "report/text.h"

namespace rehearse {

// The pictures that a caller asks for. An empty path asks for none.
struct PicturePaths {
  std::string report;
  std::string perfetto;

  void require_writable() const {
    if (!report.empty()) detail::require_replaceable(report, detail::FileKind::page);
    if (!perfetto.empty()) detail::require_replaceable(perfetto, detail::FileKind::perfetto);
  }
  detail::DrawOptions drawing() const { return {report.empty() && perfetto.empty() ? 0 : UINT64_MAX}; }

  template <class JobResult>
  void write(JobResult& result, const std::string& title) const {
    if (report.empty() && perfetto.empty()) return;
    if (!result.timeline) return result.notes.push_back("there is no run to draw");
    if (!report.empty()) {
      JobResult rest = result;
      rest.findings.clear();
      detail::write_file(report, as_html(result, *result.timeline, as_text(rest, {}), title),
                         detail::FileKind::page);
    }
    if (!perfetto.empty())
      detail::write_file(perfetto, as_perfetto(result, *result.timeline), detail::FileKind::perfetto);
  }
};

}  // namespace rehearse
