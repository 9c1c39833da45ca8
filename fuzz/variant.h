#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/limits.h"
#include "base/random.h"
#include "plan/job.h"

namespace rehearse::detail {

// How a job differs from the file that a user wrote. A change to a line or a rank that the job lacks does
// nothing, so each can be dropped or altered without regard to the others.
struct Variant {
  std::map<std::string, std::string> params;      // As `--set` takes them.
  std::map<std::uint32_t, std::uint32_t> depths;  // Of the bounded edges that a line makes.
  // These two change only the timing.
  std::map<std::uint32_t, double> cost_factors;  // Of the kernels that a line makes.
  std::vector<Fault> delays;
};

// A param that may be varied: around the value that the file gives it, or among values that the user lists.
struct Dial {
  std::string name;
  std::variant<bool, std::int64_t, double, std::vector<std::string>> values;
};

// Each draws one part of a variant, which may be empty. The plan is that of the variant's params.
std::map<std::string, std::string> some_params(const std::vector<Dial>& dials, Random& random);
std::map<std::uint32_t, std::uint32_t> some_depths(const Plan& plan, Random& random);
std::map<std::uint32_t, double> some_cost_factors(const Plan& plan, Random& random);
// No crash and no endless stall, since every job hangs with one of those.
std::vector<Fault> some_delays(const Plan& plan, Random& random);

// A deeper data edge also gets the slots that it needs. Throws `InputError` if they are more than the limit.
void change_depths(Plan& plan, const Variant& variant, const Limit& slots);
void change_timing(Plan& plan, const Variant& variant);

// Variants with one change fewer, and then with one smaller param or one depth nearer to the file's. `plan`
// is that of the variant's params alone.
std::vector<Variant> simpler_than(const Variant& variant, const std::vector<Dial>& dials, const Plan& plan);

// Such as "n=3" and "depth 1 on line 12".
std::vector<std::string> changes_in(const Variant& variant, const Plan& plan);

}  // namespace rehearse::detail
