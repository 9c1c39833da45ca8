#pragma once

#include <tuple>

#include "record/mpi/invocation.h"

// Defines replacements without repeating their prototypes, which differ between MPIs and versions. The
// parameters are named a0, a1 and so on.
//
// Each has both of its names. Fortran's bindings call the PMPI_ one, and so does a program's own profiler.
namespace rehearse::detail::mpi_layer {

template <class... Parameters>
std::tuple<Parameters...> parameters_of(int (&)(Parameters...));

}  // namespace rehearse::detail::mpi_layer

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PARAMETER(name, position)                                                                     \
  std::tuple_element_t<position, decltype(::rehearse::detail::mpi_layer::parameters_of(PMPI_##name))> \
      a##position

#define PARAMETERS_0(name)
#define PARAMETERS_1(name) PARAMETER(name, 0)
#define PARAMETERS_2(name) PARAMETERS_1(name), PARAMETER(name, 1)
#define PARAMETERS_3(name) PARAMETERS_2(name), PARAMETER(name, 2)
#define PARAMETERS_4(name) PARAMETERS_3(name), PARAMETER(name, 3)
#define PARAMETERS_5(name) PARAMETERS_4(name), PARAMETER(name, 4)
#define PARAMETERS_6(name) PARAMETERS_5(name), PARAMETER(name, 5)
#define PARAMETERS_7(name) PARAMETERS_6(name), PARAMETER(name, 6)
#define PARAMETERS_8(name) PARAMETERS_7(name), PARAMETER(name, 7)
#define PARAMETERS_9(name) PARAMETERS_8(name), PARAMETER(name, 8)
#define PARAMETERS_10(name) PARAMETERS_9(name), PARAMETER(name, 9)
#define PARAMETERS_11(name) PARAMETERS_10(name), PARAMETER(name, 10)
#define PARAMETERS_12(name) PARAMETERS_11(name), PARAMETER(name, 11)
#define PARAMETERS_13(name) PARAMETERS_12(name), PARAMETER(name, 12)

#define ARGUMENTS_0
#define ARGUMENTS_1 a0
#define ARGUMENTS_2 ARGUMENTS_1, a1
#define ARGUMENTS_3 ARGUMENTS_2, a2
#define ARGUMENTS_4 ARGUMENTS_3, a3
#define ARGUMENTS_5 ARGUMENTS_4, a4
#define ARGUMENTS_6 ARGUMENTS_5, a5
#define ARGUMENTS_7 ARGUMENTS_6, a6
#define ARGUMENTS_8 ARGUMENTS_7, a7
#define ARGUMENTS_9 ARGUMENTS_8, a8
#define ARGUMENTS_10 ARGUMENTS_9, a9
#define ARGUMENTS_11 ARGUMENTS_10, a10
#define ARGUMENTS_12 ARGUMENTS_11, a11
#define ARGUMENTS_13 ARGUMENTS_12, a12

// The rest is the body, which has an `invocation`. `first` comes before the recorder is entered.
#define DEFINE_AFTER(first, name, parameters, ...)    \
  extern "C" int PMPI_##name parameters {             \
    first;                                            \
    static constinit Function function{"MPI_" #name}; \
    Invocation invocation(function);                  \
    __VA_ARGS__                                       \
  }                                                   \
  extern "C" [[gnu::alias("PMPI_" #name)]] decltype(PMPI_##name) MPI_##name;
#define DEFINE(name, parameters, ...) DEFINE_AFTER(, name, parameters, __VA_ARGS__)

// The rest is an expression that gives an `Outcome`.
#define FOLLOW_AFTER(first, name, arity, ...)                                           \
  DEFINE_AFTER(first, name, (PARAMETERS_##arity(name)), {                               \
    if (invocation.is_followed()) {                                                     \
      if (const Outcome outcome = (__VA_ARGS__)) return invocation.returning(*outcome); \
    }                                                                                   \
    invocation.pass_on();                                                               \
    return invocation.passed(REAL(name)(ARGUMENTS_##arity));                            \
  })
#define FOLLOW(name, arity, ...) FOLLOW_AFTER(, name, arity, __VA_ARGS__)

#define GAP(name, arity)                     \
  DEFINE(name, (PARAMETERS_##arity(name)), { \
    invocation.pass_on_as_gap();             \
    return REAL(name)(ARGUMENTS_##arity);    \
  })

// Open MPI 5 has most of MPI 4, but not its large counts, and calls itself version 3.
#ifdef MPI_SESSION_NULL
#define SINCE_MPI_4(...) __VA_ARGS__
#else
#define SINCE_MPI_4(...)
#endif

#if MPI_VERSION >= 4
#define WITH_LARGE_COUNTS(...) __VA_ARGS__
#else
#define WITH_LARGE_COUNTS(...)
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
#define SINCE_MPI_4_1(...) __VA_ARGS__
#else
#define SINCE_MPI_4_1(...)
#endif

// For a function that also has a form for large counts.
#define FOLLOW_BOTH(name, arity, ...) \
  FOLLOW(name, arity, __VA_ARGS__) WITH_LARGE_COUNTS(FOLLOW(name##_c, arity, __VA_ARGS__))
#define GAP_BOTH(name, arity) GAP(name, arity) WITH_LARGE_COUNTS(GAP(name##_c, arity))
// NOLINTEND(bugprone-macro-parentheses)
