bearingd_library(machine SOURCES machine.c LINK base)
target_compile_options(machine PRIVATE $<$<C_COMPILER_ID:GNU>:-fcx-limited-range>)
