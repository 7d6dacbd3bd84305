add_subdirectory(backprop)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET GLOBAL libpng)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET GLOBAL sndfile)

bearingd_library(train
    SOURCES blueprint.c calibration.c dataset.c descent.c manifest.c picture.c provenance.c report.c
            sampler.c score.c split.c training.c tsne.c weights.c
    LINK backprop classifier cli config recording table PkgConfig::PNG)
target_compile_options(train PRIVATE -fopenmp-simd)

add_executable(demo-recordings demo_recordings.c)
target_link_libraries(demo-recordings PRIVATE machine PkgConfig::SNDFILE)
set_target_properties(demo-recordings PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
