# Those who link it can include only the headers in include/.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rehearse_api STATIC ${sources})
add_library(rehearse::rehearse ALIAS rehearse_api)
target_include_directories(rehearse_api PUBLIC include)
target_compile_features(rehearse_api PUBLIC cxx_std_20)
target_compile_options(rehearse_api PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_libraries(rehearse_api PRIVATE rehearse_commands)

# `rehearse/marks.h` needs neither the library nor C++.
add_library(rehearse_marks INTERFACE)
add_library(rehearse::marks ALIAS rehearse_marks)
target_include_directories(rehearse_marks INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(rehearse_marks PROPERTIES EXPORT_NAME marks)
