#include "record/mpi/api/replace.h"
#include "record/mpi/collective_calls.h"
#include "record/mpi/patterns.h"

namespace rehearse::detail::mpi_layer {

using patterns::Among;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNWRAPPED(...) __VA_ARGS__

// `describe` fills `call`, and `run` gives an `Outcome`. `more` are the parameters after those of the blocking
// form, and `passed_too` their names.
#define COLLECTIVE_FORM(name, arity, more, passed_too, describe, run)                     \
  DEFINE(name, (PARAMETERS_##arity(name) UNWRAPPED more), {                               \
    if (invocation.is_followed()) {                                                       \
      Collective call;                                                                    \
      describe;                                                                           \
      if (const Outcome outcome = run) return invocation.returning(*outcome);             \
    }                                                                                     \
    invocation.pass_on();                                                                 \
    return invocation.passed(REAL(name)(ARGUMENTS_##arity UNWRAPPED passed_too));         \
  })

#define STARTING(name, ...) [&](MPI_Request* real) { return REAL(name)(__VA_ARGS__, real); }

#define COLLECTIVE_FORMS(blocking, starting, preparing, arity, describe)                                  \
  COLLECTIVE_FORM(blocking, arity, (), (), describe,                                                      \
                  run_collective(call, STARTING(starting, ARGUMENTS_##arity),                             \
                                 [&] { return REAL(blocking)(ARGUMENTS_##arity); }))                      \
  COLLECTIVE_FORM(starting, arity, (, MPI_Request* request), (, request), describe,                       \
                  start_collective(call, request, STARTING(starting, ARGUMENTS_##arity)))                 \
  SINCE_MPI_4(                                                                                            \
  COLLECTIVE_FORM(preparing, arity, (, MPI_Info info, MPI_Request* request), (, info, request), describe, \
                  prepare_collective(call, request, STARTING(preparing, ARGUMENTS_##arity, info))))

#define COLLECTIVE(blocking, starting, arity, describe)                                             \
  COLLECTIVE_FORMS(blocking, starting, blocking##_init, arity, patterns::describe)                  \
  WITH_LARGE_COUNTS(COLLECTIVE_FORMS(blocking##_c, starting##_c, blocking##_init_c, arity, patterns::describe))
// NOLINTEND(bugprone-macro-parentheses)

COLLECTIVE_FORMS(Barrier, Ibarrier, Barrier_init, 1, patterns::barrier(call, a0))
COLLECTIVE(Bcast, Ibcast, 5, broadcast(call, ARGUMENTS_5))
COLLECTIVE(Gather, Igather, 8, gather(call, ARGUMENTS_8))
COLLECTIVE(Gatherv, Igatherv, 9, gather_v(call, ARGUMENTS_9))
COLLECTIVE(Scatter, Iscatter, 8, scatter(call, ARGUMENTS_8))
COLLECTIVE(Scatterv, Iscatterv, 9, scatter_v(call, ARGUMENTS_9))

COLLECTIVE(Allgather, Iallgather, 7, all_gather(call, Among::all, ARGUMENTS_7))
COLLECTIVE(Allgatherv, Iallgatherv, 8, all_gather_v(call, Among::all, ARGUMENTS_8))
COLLECTIVE(Alltoall, Ialltoall, 7, all_to_all(call, Among::all, ARGUMENTS_7))
COLLECTIVE(Alltoallv, Ialltoallv, 9, all_to_all_v(call, Among::all, ARGUMENTS_9))
COLLECTIVE(Alltoallw, Ialltoallw, 9, all_to_all_w(call, Among::all, ARGUMENTS_9))

COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 7, all_gather(call, Among::neighbours, ARGUMENTS_7))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 8, all_gather_v(call, Among::neighbours, ARGUMENTS_8))
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 7, all_to_all(call, Among::neighbours, ARGUMENTS_7))
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 9, all_to_all_v(call, Among::neighbours, ARGUMENTS_9))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, 9, all_to_all_w(call, Among::neighbours, ARGUMENTS_9))

COLLECTIVE(Reduce, Ireduce, 7, reduce(call, ARGUMENTS_7))
COLLECTIVE(Allreduce, Iallreduce, 6, all_reduce(call, ARGUMENTS_6))
COLLECTIVE(Scan, Iscan, 6, scan(call, ARGUMENTS_6))
COLLECTIVE(Exscan, Iexscan, 6, exclusive_scan(call, ARGUMENTS_6))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, 6, reduce_scatter(call, ARGUMENTS_6))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 6, reduce_scatter_block(call, ARGUMENTS_6))
// clang-format on

}  // namespace rehearse::detail::mpi_layer
