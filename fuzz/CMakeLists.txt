find_package(rapidcheck REQUIRED)
rehearse_folder(USES checker LIBRARIES rapidcheck)
