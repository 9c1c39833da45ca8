find_package(GTest REQUIRED)

add_executable(own_operator_test own_operator_test.cpp)
target_link_libraries(own_operator_test PRIVATE rehearse::rehearse GTest::gmock)

# Reports quote the source through the path that the compiler was given, which may be relative to the build.
add_test(NAME example COMMAND own_operator_test WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
set_tests_properties(example PROPERTIES TIMEOUT 300 ENVIRONMENT "XDG_CACHE_HOME=${CMAKE_BINARY_DIR}/test-cache")
