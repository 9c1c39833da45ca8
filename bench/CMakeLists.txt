# Each file is one program, build/bench/NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE rehearse_commands)
  target_compile_definitions(${name} PRIVATE REHEARSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endforeach()

target_sources(event_loop PRIVATE ../cli/huge_pages.cpp)
target_sources(call_log PRIVATE ../cli/huge_pages.cpp)

add_subdirectory(peers EXCLUDE_FROM_ALL)

if(TARGET rehearse_cuda AND TARGET rehearse_mpi)
  add_subdirectory(gpu)
endif()

# Small samples, so that the benchmarks keep working. Each fails if the checker does.
add_test(NAME bench_call_log COMMAND call_log 20000)
add_test(NAME bench_mutations COMMAND mutations 20)
add_test(NAME bench_mining COMMAND mining 2000)
add_test(NAME bench_shrinking COMMAND shrinking 1)
