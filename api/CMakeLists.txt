rehearse_folder(USES dumps exec mining fuzz report EXCEPT public)

# Those who link it can include only the headers in include/.
file(GLOB public_sources CONFIGURE_DEPENDS public/*.cpp)
add_library(rehearse_public STATIC ${public_sources})
add_library(rehearse::rehearse ALIAS rehearse_public)
target_include_directories(rehearse_public PUBLIC include)
target_compile_features(rehearse_public PUBLIC cxx_std_20)
target_compile_options(rehearse_public PRIVATE ${REHEARSE_RELATIVE_NAMES})
target_link_libraries(rehearse_public PRIVATE rehearse_api)
