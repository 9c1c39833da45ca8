# How ranks exchange data. The tests' stand-in for CUDA uses it too.
add_library(rehearse_gpu_transport STATIC mailbox.cpp marks.cpp nccl/reduce.cpp nccl/transport.cpp)
target_include_directories(rehearse_gpu_transport PUBLIC ${PROJECT_SOURCE_DIR})

add_library(rehearse_gpu_core STATIC
  elf.cpp gpu.cpp host_use.cpp interpreter.cpp machine.cpp memory.cpp pinned_uses.cpp streams.cpp work_queue.cpp
  kernels/modules.cpp kernels/parameters.cpp kernels/reach.cpp nccl/calls.cpp nccl/communicator.cpp
  nccl/rendezvous.cpp)
target_link_libraries(rehearse_gpu_core PUBLIC rehearse_gpu_transport rehearse_process Threads::Threads ${CMAKE_DL_LIBS})

# These go into a user's process. They bring their own C++ library, since PyTorch may need a newer one than the system's,
# and take the names of NVIDIA's, so that whoever opens those gets them.
function(stand_in_for soname target)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE rehearse_gpu_core)
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:-soname,${soname} LINKER:-Bsymbolic
    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(rehearse_record ${target})
endfunction()

file(GLOB interfaces CONFIGURE_DEPENDS api/*.cpp)
add_library(rehearse_gpu_api OBJECT ${interfaces})
target_link_libraries(rehearse_gpu_api PRIVATE rehearse_gpu_core)
stand_in_for(libcuda.so.1 rehearse_gpu $<TARGET_OBJECTS:rehearse_gpu_api>)
stand_in_for(libnvidia-ml.so.1 rehearse_nvml nvml.cpp)
