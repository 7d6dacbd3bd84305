add_library(kernels STATIC select.c)
target_link_libraries(kernels PUBLIC base)

# The same sources, once for each instruction set.
function(bearingd_kernels isa)
    add_library(kernels_${isa} OBJECT maps.c multiply.c table.c winograd.c)
    string(TOUPPER KERNELS_${isa} name)
    target_compile_definitions(kernels_${isa} PRIVATE ${name})
    target_compile_options(kernels_${isa} PRIVATE -ffp-contract=fast ${ARGN})
    target_link_libraries(kernels_${isa} PRIVATE base)
    target_sources(kernels PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

bearingd_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    bearingd_kernels(avx2 -mavx2 -mfma)
    bearingd_kernels(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
endif()
