add_subdirectory(stand_in)

# These tests take whichever module REHEARSE_CUDA_MODULE names. Here that is the stand-in, and under
# scripts/gpu-check the real one.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(cuda_tests ${sources})
target_link_libraries(cuda_tests PRIVATE rehearse_commands GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_definitions(cuda_tests PRIVATE
  REHEARSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" REHEARSE_PROGRAM="$<TARGET_FILE:rehearse>")
add_dependencies(cuda_tests rehearse cuda_stand_in)
add_test(NAME cuda COMMAND cuda_tests)
set_tests_properties(cuda PROPERTIES TIMEOUT 1500 ENVIRONMENT "REHEARSE_CUDA_MODULE=$<TARGET_FILE:cuda_stand_in>")

if(TARGET rehearse_cuda)
  add_test(NAME cuda_host_calls
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/host_calls.sh ${CMAKE_CUDA_COMPILER} -isystem ${NCCL_INCLUDE_DIR})
  set_tests_properties(cuda_host_calls PROPERTIES TIMEOUT 900)
endif()
