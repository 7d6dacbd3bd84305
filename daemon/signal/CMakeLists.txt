pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET GLOBAL soxr)
pkg_check_modules(KISSFFT REQUIRED IMPORTED_TARGET GLOBAL kissfft-float)

bearingd_library(signal SOURCES envelope.c fft.c field.c resampler.c spectrum.c
                 LINK base PkgConfig::KISSFFT PkgConfig::SOXR)
target_compile_options(signal PRIVATE -fopenmp-simd)
