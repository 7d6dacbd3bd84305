find_package(ZLIB REQUIRED GLOBAL)

bearingd_library(model SOURCES architecture.c model.c model_file.c model_metadata.c safetensors.c
                 LINK base signal PkgConfig::JANSSON ZLIB::ZLIB)
