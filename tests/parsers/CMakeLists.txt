add_executable(fuzz_parsers targets.cpp)
target_link_libraries(fuzz_parsers PRIVATE rehearse_record rehearse_formats)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
