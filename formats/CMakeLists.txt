find_package(yaml-cpp REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
# The target got its namespace in version 0.8.
rehearse_folder(USES runtime script LIBRARIES $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
target_link_libraries(rehearse_formats PRIVATE onnx_proto)

file(GLOB_RECURSE compiler CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/graph/*.[ch]* ${PROJECT_SOURCE_DIR}/plan/*.[ch]* archive.* stored_job*.* plan_file.*)
list(JOIN compiler "\n" lines)
file(CONFIGURE OUTPUT compiler_sources.txt CONTENT "${lines}")
add_custom_command(
  OUTPUT compiler_version.cpp
  COMMAND ${CMAKE_COMMAND} -DLIST=compiler_sources.txt -DOUTPUT=compiler_version.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/compiler_version.cmake
  DEPENDS ${compiler} ${CMAKE_CURRENT_BINARY_DIR}/compiler_sources.txt)
target_sources(rehearse_formats PRIVATE compiler_version.cpp)
set_source_files_properties(compiler_version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
