# The target `package`, which packs all that is installed as a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rehearse project" CACHE STRING "The .deb's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "It proves a PyTorch script or pipeline schedule, a model or a runtime's wiring
right in every order that NCCL, gloo or MPI allows, or shows one in which it
goes wrong. It can also time the job, and run it on real ranks.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(TARGET rehearse_mpi)
  # For mpirun, which no library depends on.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
endif()
include(CPack)
