# What all recorders in a user's process share.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rehearse_process STATIC ${sources})
target_include_directories(rehearse_process PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(rehearse_process PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_libraries(rehearse_process PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory(guards)

# These replace functions of the C library, so only a preloaded recorder links them.
file(GLOB replacements CONFIGURE_DEPENDS api/*.cpp)
add_library(rehearse_process_api OBJECT ${replacements})
target_compile_options(rehearse_process_api PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_libraries(rehearse_process_api PUBLIC rehearse_process)
