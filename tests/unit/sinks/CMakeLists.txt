bearingd_test(sqlite_sink database ${CMAKE_DL_LIBS})
target_compile_definitions(test_sqlite_sink PRIVATE PLUGIN="$<TARGET_FILE:plugin_sqlite>")
add_dependencies(test_sqlite_sink plugin_sqlite)
