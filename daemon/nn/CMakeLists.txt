find_package(ZLIB REQUIRED GLOBAL)
pkg_check_modules(KISSFFT REQUIRED IMPORTED_TARGET GLOBAL kissfft-float)

bearingd_library(model SOURCES architecture.c gate.c model.c model_file.c model_metadata.c
                               safetensors.c
                 LINK base signal PkgConfig::JANSSON ZLIB::ZLIB PkgConfig::KISSFFT)
target_compile_options(model PRIVATE -fopenmp-simd)

add_subdirectory(kernels)
bearingd_library(classifier SOURCES classifier.c engine/convolution.c engine/matrix.c engine/network.c
                 engine/norm.c engine/stem.c LINK model kernels)
