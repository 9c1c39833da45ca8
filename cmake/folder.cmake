# rehearse_folder(USES folder... LIBRARIES target... [EXCEPT subfolder...])
#
# Makes the current folder one static library, rehearse_<folder>. USES names the folders whose headers it
# may include, and LIBRARIES what it needs from outside.
function(rehearse_folder)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES;EXCEPT" ${ARGN})
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  foreach(subfolder ${ARG_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "^${subfolder}/")
  endforeach()
  list(TRANSFORM ARG_USES PREPEND rehearse_)
  add_library(rehearse_${folder} STATIC ${sources})
  target_include_directories(rehearse_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(rehearse_${folder} PRIVATE ${REHEARSE_RELATIVE_NAMES})
  target_link_libraries(rehearse_${folder} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
endfunction()
