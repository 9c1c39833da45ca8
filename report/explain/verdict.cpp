#include <fmt/core.h>

#include "report/explain/explain.h"

namespace rehearse::detail {
namespace {

std::string_view orders_covered(const Result& result) {
  const auto is_proved = [&](Kind kind) {
    const auto found = result.checked.properties.find(kind);
    return found != result.checked.properties.end() && found->second == Coverage::proved;
  };
  switch (result.verdict) {
    case Verdict::violated:
      return "an error was found";
    case Verdict::inconclusive:
      return is_proved(Kind::hang) && is_proved(Kind::mismatch)
                 ? "no hang or mismatch in any order of the recorded calls, but races are not ruled out"
                 : "no error was found, but nothing is proved";
    case Verdict::passed:
      if (result.checked.values && result.checked.search.runs > 1)
        return "no error in the orders that were tried";
      return result.checked.models.empty() ? "these logs show no error" : "no error in this one order";
    case Verdict::proved:
      break;
  }
  if (const auto race = result.checked.properties.find(Kind::race);
      result.checked.values && race->second == Coverage::sampled)
    return "no hang or mismatch in any order of the recorded calls, and no race among the accesses that were "
           "watched";
  return result.checked.values ? "no hang, mismatch or race in any order of the recorded calls"
                               : "no hang, mismatch or race in any order";
}

std::string values_covered(const Result& result) {
  const Checked& checked = result.checked;
  const auto found = checked.properties.find(Kind::wrong_value);
  const Coverage coverage = found == checked.properties.end() ? Coverage::skipped : found->second;
  if (coverage == Coverage::skipped) return "values were not checked";
  if (coverage == Coverage::violated) return "values are wrong";
  if (coverage == Coverage::proved) return "values are right for any input";
  if (result.verdict == Verdict::violated || result.verdict == Verdict::inconclusive)
    return "values were checked only in part";
  if (!checked.values) return "values are right for the inputs that were tried";
  if (checked.values->referenced > 0 && result.dialect == Dialect::native)
    return "on this data, values match the reference";
  return checked.values->referenced > 0 ? "on this data, values match one rank's"
                                        : "values were checked only for equal replicas";
}

}  // namespace

std::string meaning_of_verdict(const Result& result) {
  const bool has_warnings = result.verdict == Verdict::proved && !result.findings.empty();
  return fmt::format("{}{}; {}", orders_covered(result), has_warnings ? ", apart from the warnings" : "",
                     values_covered(result));
}

}  // namespace rehearse::detail
