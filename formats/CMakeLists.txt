find_package(yaml-cpp REQUIRED)
# The target got its namespace in version 0.8.
rehearse_folder(USES runtime LIBRARIES $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
