set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
rehearse_folder(USES base LIBRARIES BLAS::BLAS)
