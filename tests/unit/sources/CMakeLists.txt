bearingd_test(machine machine)
bearingd_test(notation base notation)
bearingd_test(table table)
bearingd_test(text_recording recording)

add_executable(tap tap.c)
target_link_libraries(tap PRIVATE setting ${CMAKE_DL_LIBS})
set_target_properties(tap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
