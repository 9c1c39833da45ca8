set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
rehearse_folder(USES base LIBRARIES BLAS::BLAS)

# At -O2, g++ leaves loops over elements scalar, and `relu` then spends its time on mispredicted branches.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(tensor.cpp operators/binary.cpp operators/unary.cpp operators/update.cpp
    PROPERTIES COMPILE_OPTIONS -fvect-cost-model=dynamic)
endif()
