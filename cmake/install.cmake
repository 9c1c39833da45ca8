# What is installed. The folders are fixed, and not GNUInstallDirs', because the program and the library find
# lib/rehearse from where they lie. So the whole tree can be moved.

if(SKBUILD)
  # pip puts a wheel's data under the environment's prefix.
  set(root ${SKBUILD_DATA_DIR}/)
endif()

install(TARGETS rehearse DESTINATION ${root}bin)
foreach(module rehearse_mpi rehearse_cuda rehearse_gpu rehearse_nvml rehearse_waiter)
  if(TARGET ${module})
    install(TARGETS ${module} DESTINATION ${root}lib/rehearse)
  endif()
endforeach()
get_property(layers GLOBAL PROPERTY REHEARSE_LAYERS)
foreach(layer IN LISTS layers)
  install(TARGETS rehearse_layer_${layer} DESTINATION ${root}lib/rehearse/layers)
  install(FILES ${PROJECT_BINARY_DIR}/layers/${layer}.mpi DESTINATION ${root}lib/rehearse/layers)
endforeach()
install(DIRECTORY python/rehearse_torch DESTINATION ${root}lib/rehearse/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY scenarios DESTINATION ${root}share/rehearse PATTERN __pycache__ EXCLUDE)
install(FILES share/scenario.schema.json DESTINATION ${root}share/rehearse)
install(FILES share/completion.bash DESTINATION ${root}share/bash-completion/completions RENAME rehearse)
install(FILES LICENSE DESTINATION ${root}share/doc/rehearse RENAME copyright)

if(SKBUILD)
  install(FILES api/include/rehearse/marks.h DESTINATION ${root}include/rehearse)
  return()
endif()

# One shared library with only the public symbols, so that its users need none of our dependencies' headers.
add_library(rehearse_shared SHARED $<TARGET_OBJECTS:rehearse_api>)
target_link_libraries(rehearse_shared PRIVATE rehearse_commands)
target_link_options(rehearse_shared PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
target_compile_features(rehearse_shared INTERFACE cxx_std_20)
set_target_properties(rehearse_shared PROPERTIES OUTPUT_NAME rehearse EXPORT_NAME rehearse
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Whoever has built the program can then install, without a second build.
add_dependencies(rehearse rehearse_shared)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rehearseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS rehearse_shared rehearse_marks EXPORT rehearse DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY api/include/rehearse DESTINATION include)
install(EXPORT rehearse FILE rehearseConfig.cmake NAMESPACE rehearse:: DESTINATION lib/cmake/rehearse)
install(FILES ${PROJECT_BINARY_DIR}/rehearseConfigVersion.cmake DESTINATION lib/cmake/rehearse)
