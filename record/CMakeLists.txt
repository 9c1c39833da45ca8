find_package(nlohmann_json REQUIRED)
rehearse_folder(USES checker LIBRARIES nlohmann_json::nlohmann_json)
