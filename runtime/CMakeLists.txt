find_package(Boost 1.74 REQUIRED CONFIG)
rehearse_folder(USES plan LIBRARIES Boost::headers)
