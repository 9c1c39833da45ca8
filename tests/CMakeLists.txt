find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

# Each folder of *_test.cpp files is one program. Tests write their inputs as scenarios, so they may use
# every library.
foreach(folder base graph plan runtime sim exec checker fuzz formats report api cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE rehearse_api GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
  target_compile_definitions(${folder}_tests PRIVATE REHEARSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${folder}_tests PRIVATE REHEARSE_PROGRAM="$<TARGET_FILE:rehearse>")
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900 ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
endforeach()
foreach(folder exec api cli)
  add_dependencies(${folder}_tests rehearse)
endforeach()
target_link_libraries(api_tests PRIVATE rehearse::rehearse)
# Reports quote these tests' own lines, through paths that ccache makes relative to the build.
set_tests_properties(api PROPERTIES WORKING_DIRECTORY ${CMAKE_BINARY_DIR})

add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo $<TARGET_FILE:rehearse>)
set_tests_properties(demo PROPERTIES TIMEOUT 300 ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
