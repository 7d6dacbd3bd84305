bearingd_library(base SOURCES clock.c error.c fault.c file.c log.c memory.c pool.c problem.c
                 ring.c spelling.c team.c text.c thread.c
                 LINK Threads::Threads PkgConfig::JANSSON)
target_compile_definitions(base PRIVATE BEARINGD_PLUGIN_DIR="${BEARINGD_PLUGIN_DIR}"
                                        BEARINGD_DATA_DIR="${BEARINGD_DATA_DIR}")
