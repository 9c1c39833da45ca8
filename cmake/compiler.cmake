set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The libraries go into modules too, ours and our users'.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_DEBUG "-O0 -g1")

# The standard headers take longer to compile than most of our files, so a dozen files share them.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
endif()
# For the product's targets. Joined files have absolute names, which ENSURE would keep in the objects.
set(REHEARSE_RELATIVE_NAMES -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths made relative, two checkouts share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Designated initialisers leave fields out on purpose. Fused multiply-adds would make a run's numbers
# depend on the processor.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -ffp-contract=off
  -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 and 13 raise these inside their own std::string and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # It takes a joined source for a header, where a type of an unnamed namespace would be a mistake.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(REHEARSE_WERROR)
  add_compile_options(-Werror)
endif()

if(REHEARSE_FUZZ_PARSERS)
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth,indirect-calls
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_LIST_DIR}/not_covered.txt)
endif()
if(REHEARSE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(REHEARSE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
