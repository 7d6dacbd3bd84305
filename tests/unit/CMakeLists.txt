pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(test_seconds 300)
if(CMAKE_CROSSCOMPILING)
    set(test_seconds 3000) # the tests run under an emulator
endif()

# bearingd_test(NAME target...): a cmocka program made of test_NAME.c. Exit code 77 means skipped.
function(bearingd_test name)
    add_executable(test_${name} test_${name}.c)
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_compile_definitions(test_${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(test_${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
    set_target_properties(test_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT ${test_seconds})
endfunction()

bearingd_add_folders(.)
