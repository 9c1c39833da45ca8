# A toolchain file for the oldest installed clang that can parse our C++20, as scripts/clang-tool picks it.
foreach(version RANGE 16 30)
  list(APPEND clang_names clang++-${version})
endforeach()
find_program(CMAKE_CXX_COMPILER NAMES ${clang_names} clang++ REQUIRED)
