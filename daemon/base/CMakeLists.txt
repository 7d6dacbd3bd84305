bearingd_library(base SOURCES clock.c error.c fault.c file.c log.c memory.c pool.c spelling.c
                 LINK Threads::Threads)
target_compile_definitions(base PRIVATE BEARINGD_PLUGIN_DIR="${BEARINGD_PLUGIN_DIR}"
                                        BEARINGD_DATA_DIR="${BEARINGD_DATA_DIR}")
