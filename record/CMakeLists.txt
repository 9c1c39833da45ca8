find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
rehearse_folder(USES checker LIBRARIES nlohmann_json::nlohmann_json EXCEPT gpu)
add_subdirectory(gpu)
