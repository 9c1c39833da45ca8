cmake_minimum_required(VERSION 3.22)
project(rehearse VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Finds hangs, races and wrong values in distributed training jobs")

option(REHEARSE_SANITIZE "Build with ASan and UBSan" OFF)
option(REHEARSE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(REHEARSE_FUZZ_PARSERS "Build the libFuzzer targets" OFF)
option(REHEARSE_CUDA "Build the CUDA back end, if the toolkit and NCCL are there" ON)
option(REHEARSE_WERROR "Treat compiler warnings as errors" OFF)
option(REHEARSE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(REHEARSE_INSTALL "Build the shared library, and the rules that install and pack" ${PROJECT_IS_TOP_LEVEL})

include(cmake/compiler.cmake)
include(cmake/folder.cmake)
# On a cluster, MPI and NCCL are seldom where the loader looks.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

foreach(folder base script graph plan runtime sim exec checker record fuzz formats mining report commands api cli)
  add_subdirectory(${folder})
endforeach()

if(REHEARSE_INSTALL)
  include(cmake/install.cmake)
  include(cmake/deb.cmake)
endif()
if(REHEARSE_FUZZ_PARSERS)
  add_subdirectory(tests/parsers)
endif()
if(REHEARSE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
