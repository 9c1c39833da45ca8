find_package(nlohmann_json REQUIRED)
rehearse_folder(USES checker LIBRARIES nlohmann_json::nlohmann_json)

# The program carries the files of page/, joined into one page and split where the data goes.
foreach(name page.html page.css timeline.js labels.js painter.js framer.js viewer.js page.js)
  file(READ page/${name} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
endforeach()
string(REGEX MATCH "^(.*)@data@(.*)$" whole "${page.html}")
string(CONFIGURE "${CMAKE_MATCH_1}" before_data @ONLY)
string(CONFIGURE "${CMAKE_MATCH_2}" after_data @ONLY)
configure_file(page/page_text.cpp.in page_text.cpp @ONLY)
target_sources(rehearse_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_text.cpp)
