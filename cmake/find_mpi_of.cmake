# find_mpi_of(WRAPPER NAME)
#
# Asks a compiler wrapper such as /opt/mpich/bin/mpicc about its MPI, since FindMPI can hold only one. Makes the
# target MPI::<NAME>, and sets <NAME>_LIBRARY and <NAME>_MPIEXEC.
function(find_mpi_of wrapper name)
  # A variable that is already set would stop its search.
  unset(path)
  unset(library)
  unset(mpiexec)
  find_program(path NAMES ${wrapper} NO_CACHE REQUIRED)
  execute_process(COMMAND ${path} -show OUTPUT_VARIABLE line COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(words UNIX_COMMAND "${line}")
  foreach(word IN LISTS words)
    if(word MATCHES "^-([ILl])(.+)")
      list(APPEND given_${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
    endif()
  endforeach()

  list(FILTER given_l INCLUDE REGEX "^mpi(ch)?$")
  find_library(library NAMES ${given_l} HINTS ${given_L} NO_CACHE)
  if(NOT library OR library MATCHES "\\.a$")
    message(FATAL_ERROR "`${path} -show` names no shared MPI library: ${line}")
  endif()

  # Debian tells its MPIs apart by an ending, as in mpicc.mpich.
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path EXTENSION ending)
  find_program(mpiexec NAMES mpiexec${ending} mpirun${ending} PATHS ${folder} NO_DEFAULT_PATH NO_CACHE REQUIRED)

  add_library(MPI::${name} INTERFACE IMPORTED)
  target_include_directories(MPI::${name} INTERFACE ${given_I})
  target_compile_definitions(MPI::${name} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(MPI::${name} INTERFACE ${library})
  set(${name}_LIBRARY ${library} PARENT_SCOPE)
  set(${name}_MPIEXEC ${mpiexec} PARENT_SCOPE)
endfunction()
