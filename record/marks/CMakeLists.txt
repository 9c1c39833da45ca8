# What `rehearse/marks.h` calls in a preloaded recorder.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rehearse_marks_api OBJECT ${sources})
target_compile_options(rehearse_marks_api PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_libraries(rehearse_marks_api PRIVATE rehearse_gpu_core)
