# The libraries that `capture` preloads into a program, one for each MPI, since MPIs agree only in source.
include(${PROJECT_SOURCE_DIR}/cmake/find_mpi_of.cmake)
file(GLOB_RECURSE replacements CONFIGURE_DEPENDS *.cpp)
set(layers ${PROJECT_BINARY_DIR}/layers)
add_custom_target(rehearse_layers)
add_dependencies(rehearse_record rehearse_layers)

# Makes layers/<name>.so, and layers/<name>.mpi with the paths of its MPI's library and launcher on a line each.
function(add_layer name library mpiexec)
  set(target rehearse_layer_${name})
  # Nothing of ours calls a replacement, so none would be taken from an archive.
  add_library(${target} MODULE $<TARGET_OBJECTS:rehearse_process>)
  target_link_libraries(${target} PRIVATE rehearse_process_api rehearse_marks_api rehearse_gpu_api rehearse_gpu_core)
  target_compile_options(${target} PRIVATE ${REHEARSE_RELATIVE_NAMES})
  # It takes the driver's name, so that whoever opens that gets the virtual GPU. Symbols are bound at once, since
  # the loader must not run in a signal handler.
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic LINKER:-z,now
    LINKER:--as-needed LINKER:--exclude-libs,ALL LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${layers}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_dependencies(rehearse_layers ${target})
  if(library)
    file(REAL_PATH ${library} library)
  endif()
  file(WRITE ${layers}/${name}.mpi "${library}\n${mpiexec}\n")
  set_property(GLOBAL APPEND PROPERTY REHEARSE_LAYERS ${name})
endfunction()

function(add_mpi_layer name mpi library mpiexec)
  add_layer(${name} "${library}" "${mpiexec}")
  target_sources(rehearse_layer_${name} PRIVATE ${replacements})
  target_link_libraries(rehearse_layer_${name} PRIVATE ${mpi})
endfunction()

# An MPI that is no longer asked for must not be found.
file(GLOB stale ${layers}/*.mpi)
file(REMOVE ${stale} ${layers}/default.mpi)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  set(libraries ${MPI_CXX_LIBRARIES})
  list(FILTER libraries INCLUDE REGEX "/libmpi(ch)?(_[a-z]+)?\\.so")
  list(FILTER libraries EXCLUDE REGEX "cxx\\.so")
  list(POP_FRONT libraries library)
  add_mpi_layer(default MPI::MPI_CXX "${library}" "${MPIEXEC_EXECUTABLE}")
else()
  add_layer(default "" "")
endif()

foreach(wrapper IN LISTS REHEARSE_MPI_COMPILERS)
  string(MAKE_C_IDENTIFIER ${wrapper} name)
  string(REGEX REPLACE "^_" "" name ${name})
  find_mpi_of(${wrapper} ${name})
  add_mpi_layer(${name} MPI::${name} ${${name}_LIBRARY} ${${name}_MPIEXEC})
endforeach()
