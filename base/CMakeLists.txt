find_package(fmt REQUIRED)
find_package(TBB 2021 REQUIRED)
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
rehearse_folder(LIBRARIES fmt::fmt Threads::Threads)
target_link_libraries(rehearse_base PRIVATE TBB::tbb)
target_include_directories(rehearse_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})

# ThreadSanitizer cannot see how libtbb hands a task from one thread to another, so it must not watch oneTBB's
# inline code either. parallel.cpp shows it the fork and the join.
set_source_files_properties(workers.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-sanitize=thread)
