# A project of its own: copy this folder, and build it against an installed rehearse.
cmake_minimum_required(VERSION 3.22)
project(runtime LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(rehearse 0.1 REQUIRED)
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
add_executable(pipeline actors.cpp session.cpp pipeline.cpp)
target_compile_features(pipeline PRIVATE cxx_std_20)
target_compile_options(pipeline PRIVATE -g) # So that findings have lines.
target_link_libraries(pipeline PRIVATE rehearse::marks MPI::MPI_CXX Threads::Threads)
