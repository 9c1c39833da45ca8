find_package(nlohmann_json REQUIRED)
find_library(MD_LIBRARY md REQUIRED)
rehearse_folder(USES formats LIBRARIES nlohmann_json::nlohmann_json ${MD_LIBRARY})
