bearingd_add_folders(.)

add_executable(bearingd main.c)
target_link_libraries(bearingd PRIVATE cli service)

# The kernels write only their own thread's memory, and instrumented they cannot keep real time.
foreach(isa portable avx2 avx512)
    if(BEARINGD_SANITIZE STREQUAL thread AND TARGET kernels_${isa})
        target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=thread)
    endif()
endforeach()
