find_package(GTest REQUIRED)

foreach(example own_operator training)
  add_executable(${example}_test ${example}_test.cpp)
  target_link_libraries(${example}_test PRIVATE rehearse::rehearse GTest::gmock)
  # Reports quote the source through the path that the compiler was given, which may be relative to the build.
  add_test(NAME example_${example} COMMAND ${example}_test WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
  set_tests_properties(example_${example} PROPERTIES TIMEOUT 300 ENVIRONMENT "XDG_CACHE_HOME=${CMAKE_BINARY_DIR}/test-cache")
endforeach()

# RapidCheck is slow to compile, and tests/api takes the same paths under the sanitizers.
if(NOT REHEARSE_SANITIZE)
  add_subdirectory(planner)
  add_test(NAME example_planner COMMAND planner_test WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
  set_tests_properties(example_planner PROPERTIES TIMEOUT 300 ENVIRONMENT "XDG_CACHE_HOME=${CMAKE_BINARY_DIR}/test-cache;RC_PARAMS=seed=1")
endif()

# tests/programs/test_runtime.py runs it, and plants bugs in it.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND AND NOT REHEARSE_SANITIZE)
  add_subdirectory(runtime)
endif()
