find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
rehearse_folder(USES checker LIBRARIES nlohmann_json::nlohmann_json EXCEPT gpu process mpi)
add_subdirectory(gpu)
