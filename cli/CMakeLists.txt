find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(rehearse ${sources})
target_link_libraries(rehearse PRIVATE rehearse_api CLI11::CLI11)
target_compile_definitions(rehearse PRIVATE REHEARSE_VERSION="${PROJECT_VERSION}")
set_target_properties(rehearse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 is slow to optimise, and reading the arguments takes no time either way.
set_property(SOURCE parse.cpp PROPERTY COMPILE_OPTIONS -O0)
