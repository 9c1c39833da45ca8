# A run starts this once for each rank, so it loads as little as it can.
add_executable(rehearse_waiter keeper.cpp main.cpp rank.cpp)
target_include_directories(rehearse_waiter PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(rehearse_waiter PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_options(rehearse_waiter PRIVATE -static-libstdc++)
set_target_properties(rehearse_waiter PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(rehearse_record rehearse_waiter)
