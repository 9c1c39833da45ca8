# The CUDA back end's own sources, as plain C++ against the stand-in. It needs no toolkit.
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/exec/cuda/*.cu)
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/exec/cuda/*.cpp *.cpp)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(cuda_stand_in MODULE ${kernels} ${sources})
target_include_directories(cuda_stand_in PRIVATE .)
target_link_libraries(cuda_stand_in PRIVATE rehearse_runtime rehearse_gpu_transport)
target_link_options(cuda_stand_in PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(cuda_stand_in PROPERTIES PREFIX "")
