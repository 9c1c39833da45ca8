find_package(fmt REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
rehearse_folder(LIBRARIES fmt::fmt)
target_include_directories(rehearse_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
