find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

# Each folder of *_test.cpp files is one program. Tests write their inputs as scenarios, so they may use
# every library.
foreach(folder base script graph plan runtime sim exec checker record fuzz formats mining api cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE rehearse_commands GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
  target_compile_definitions(${folder}_tests PRIVATE REHEARSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${folder}_tests PRIVATE REHEARSE_PROGRAM="$<TARGET_FILE:rehearse>")
  add_test(NAME ${folder} COMMAND ${folder}_tests)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900 ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")
endforeach()
foreach(folder exec mining api cli)
  add_dependencies(${folder}_tests rehearse)
endforeach()
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_path(REHEARSE_ONNX_TESTS node/test_add/model.onnx PATH_SUFFIXES share/libonnx-testdata/data DOC "ONNX's backend tests")
target_link_libraries(formats_tests PRIVATE onnx_proto)
target_link_libraries(mining_tests PRIVATE onnx_proto)
target_compile_definitions(formats_tests PRIVATE REHEARSE_ONNX_TESTS="${REHEARSE_ONNX_TESTS}")
target_link_libraries(record_tests PRIVATE rehearse_gpu_core)
target_link_libraries(api_tests PRIVATE rehearse::rehearse)
# Reports quote these tests' own lines, through paths that ccache makes relative to the build.
set_tests_properties(api PROPERTIES WORKING_DIRECTORY ${CMAKE_BINARY_DIR})

add_subdirectory(cuda)
add_subdirectory(report)

add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo $<TARGET_FILE:rehearse>)
set_tests_properties(demo PROPERTIES TIMEOUT 300 ENVIRONMENT "XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache")

add_test(NAME two_hosts COMMAND ${PROJECT_SOURCE_DIR}/scripts/two-hosts $<TARGET_FILE:rehearse>)
set_tests_properties(two_hosts PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 4)

# These take no path that the tests above do not, so they are not repeated under the sanitizers.
if(NOT REHEARSE_SANITIZE)
  add_test(NAME docs COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/test_manual.py $<TARGET_FILE:rehearse>)
  # The system's Python comes first, because scripts/install gives that one jsonschema.
  find_program(REHEARSE_SYSTEM_PYTHON python3 HINTS /usr/bin)
  add_test(NAME share COMMAND ${REHEARSE_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/share/test_share.py $<TARGET_FILE:rehearse>)
  set_tests_properties(docs share PROPERTIES TIMEOUT 900)

  file(GLOB drivers CONFIGURE_DEPENDS programs/test_*.py)
  foreach(driver IN LISTS drivers)
    cmake_path(GET driver STEM module)
    string(REPLACE test_ programs_ name ${module})
    add_test(NAME ${name} COMMAND ${REHEARSE_SYSTEM_PYTHON} -B -m unittest ${module} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/programs)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "REHEARSE=$<TARGET_FILE:rehearse>")
  endforeach()
endif()
