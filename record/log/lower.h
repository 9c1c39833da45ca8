#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "base/limits.h"
#include "plan/job.h"
#include "record/log/marks/reference.h"
#include "record/log/mpi/execution.h"

namespace rehearse::detail::call_log {

// The job of a log, with its calls of MPI and its marks.
struct ProgramJob {
  Job job;
  mpi::Execution execution;
  marks::Marks marks;

  Place place_of(const mpi::Choice& choice) const { return job.plan.place_of(site_of(choice)); }
  const std::string& function_of(const mpi::Choice& choice) const {
    return job.plan.names[job.plan.sites[site_of(choice)].label];
  }
  SiteId site_of(const mpi::Choice& choice) const {
    const bool is_receive = choice.form == mpi::Choice::Form::receive;
    return job.plan.ranks[choice.rank]
        .tasks[is_receive ? execution.calls[choice.next_call].task : choice.answered]
        .site;
  }
};

// It says nothing of the other ways in which the choices could have come out.
ProgramJob lower_program(std::istream& in, const std::string& path, const Limits& limits,
                         const marks::Reference* reference = nullptr);

// As `open_log` lowers it.
Job lower_log(std::istream& in, const std::string& path, std::optional<Backend> backend,
              const Limits& limits);

// The log is read again for each job, so `in` must be able to seek. `path` is only for messages. A `backend`
// takes the place of every group's own. Both this and lowering throw `InputError` for a bad log.
Scenario open_log(std::shared_ptr<std::istream> in, const std::string& path, std::optional<Backend> backend,
                  const Limits& limits);

}  // namespace rehearse::detail::call_log
