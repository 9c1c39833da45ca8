find_package(Threads REQUIRED)
rehearse_folder(USES runtime LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} EXCEPT mpi cuda)
if(REHEARSE_CUDA)
  add_subdirectory(cuda)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND)
  # A module, so that only `run` pays for loading MPI and the other commands work without it. It may use
  # the project's headers but none of its libraries.
  file(GLOB module_sources CONFIGURE_DEPENDS mpi/*.cpp)
  add_library(rehearse_mpi MODULE ${module_sources})
  target_include_directories(rehearse_mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(rehearse_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(rehearse_mpi PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)
  add_dependencies(rehearse_exec rehearse_mpi)
else()
  message(WARNING "MPI was not found, so `rehearse run` will not work")
endif()
set_property(SOURCE supervisor/installation.cpp PROPERTY COMPILE_DEFINITIONS
  REHEARSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" REHEARSE_BUILD_DIR="${PROJECT_BINARY_DIR}" REHEARSE_MPIEXEC="${MPIEXEC_EXECUTABLE}")
