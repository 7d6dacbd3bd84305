find_package(ZLIB REQUIRED GLOBAL)

bearingd_library(model SOURCES architecture.c model.c model_file.c model_metadata.c safetensors.c
                 LINK base signal PkgConfig::JANSSON ZLIB::ZLIB)

add_subdirectory(kernels)
bearingd_library(classifier SOURCES classifier.c engine/convolution.c engine/matrix.c engine/network.c
                 engine/norm.c engine/stem.c LINK model kernels)
