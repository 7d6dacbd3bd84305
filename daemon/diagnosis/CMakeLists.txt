bearingd_library(diagnosis
    SOURCES alarm.c baseline.c baseline_json.c comb.c condition.c defects.c fusion.c geometry.c
            history.c levels.c modulation.c monitor.c motion.c sensor.c settings.c shaft.c
            summary.c tachometer.c
    LINK base signal PkgConfig::JANSSON)
target_compile_options(diagnosis PRIVATE -fopenmp-simd)
