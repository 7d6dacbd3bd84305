bearingd_library(backprop SOURCES convolution.c kernels/select.c learner.c norm.c pass.c stem.c
                 LINK model kernels)
target_compile_options(backprop PRIVATE -fopenmp-simd)

# The kernels, once for each instruction set that the classifier's are built for.
foreach(isa portable avx2 avx512)
    if(NOT TARGET kernels_${isa})
        continue()
    endif()
    add_library(backprop_${isa} OBJECT kernels/filters.c kernels/maps.c kernels/multiply.c
                kernels/table.c kernels/tiles.c)
    target_include_directories(backprop_${isa} PRIVATE ..)
    target_compile_definitions(backprop_${isa} PRIVATE
        $<TARGET_PROPERTY:kernels_${isa},COMPILE_DEFINITIONS>)
    target_compile_options(backprop_${isa} PRIVATE
        $<TARGET_PROPERTY:kernels_${isa},COMPILE_OPTIONS> -fopenmp-simd -fno-trapping-math)
    target_link_libraries(backprop_${isa} PRIVATE base)
    target_sources(backprop PRIVATE $<TARGET_OBJECTS:backprop_${isa}>)
endforeach()
