add_test(NAME report COMMAND python3 -B -m unittest test_names test_perfetto test_terminal)
set(tests report)
# The browser takes the program along no other paths, so it is not repeated under the sanitizers.
if(NOT REHEARSE_SANITIZE)
  add_test(NAME page COMMAND python3 -B test_page.py)
  list(APPEND tests page)
endif()
set_tests_properties(${tests} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} ENVIRONMENT "REHEARSE=$<TARGET_FILE:rehearse>")
