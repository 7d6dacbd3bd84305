pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET GLOBAL soxr)

bearingd_library(signal SOURCES field.c resampler.c LINK base PkgConfig::SOXR)
target_compile_options(signal PRIVATE -fopenmp-simd)
