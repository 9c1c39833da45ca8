# A project of its own: copy this folder, and build it against an installed rehearse.
cmake_minimum_required(VERSION 3.22)
project(planner LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(rehearse 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
add_executable(planner_test planner.cpp planner_test.cpp)
target_link_libraries(planner_test PRIVATE rehearse::rehearse rapidcheck GTest::gtest_main)
