include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "The CUDA Toolkit was not found, so `--device cuda` will not work")
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # With its PTX, which the driver compiles for any later GPU.
  set(CMAKE_CUDA_ARCHITECTURES 75)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} ENV NCCL_HOME PATH_SUFFIXES lib)
if(NOT CUDAToolkit_FOUND OR NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(STATUS "CUDA 12 or later and NCCL were not both found, so `--device cuda` will not work")
  return()
endif()

file(STRINGS ${NCCL_INCLUDE_DIR}/nccl.h nccl_version REGEX "^#define NCCL_(MAJOR|MINOR) ")
string(REGEX REPLACE "[^0-9]+([0-9]+)[^0-9]+([0-9]+)" "\\1.\\2" nccl_version "${nccl_version}")
if(nccl_version VERSION_LESS 2.22)
  message(STATUS "NCCL ${nccl_version} is older than 2.22, so `--device cuda` will not work")
  return()
endif()

# CMake 3.25 knows no C++20 for nvcc, which is told directly below.
set(CMAKE_CUDA_STANDARD_REQUIRED OFF)
set(CMAKE_CUDA_STANDARD 20)

# A module, because loading CUDA's libraries takes longer than most checks do.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(rehearse_cuda MODULE ${sources})
target_include_directories(rehearse_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(rehearse_cuda PRIVATE rehearse_runtime CUDA::cudart_static CUDA::cublas ${NCCL_LIBRARY})
target_link_options(rehearse_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(rehearse_cuda PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
add_dependencies(rehearse_exec rehearse_cuda)

# nvcc takes none of g++'s warnings. `constexpr` functions serve both the
# host and the device, and it is an error if one of those calls what only the host has. nvcc misses such a
# call in a template, which the test `cuda_host_calls` finds.
get_target_property(host_options rehearse_cuda COMPILE_OPTIONS)
set_target_properties(rehearse_cuda PROPERTIES COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>")
target_compile_options(rehearse_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr;--fmad=false;--Werror=cross-execution-space-call>")
