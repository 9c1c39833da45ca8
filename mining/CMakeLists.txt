find_package(nlohmann_json REQUIRED)
rehearse_folder(USES formats LIBRARIES nlohmann_json::nlohmann_json)
