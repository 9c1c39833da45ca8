find_package(rapidcheck REQUIRED)
rehearse_folder(USES report LIBRARIES rapidcheck)
