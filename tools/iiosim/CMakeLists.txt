bearingd_library(machine SOURCES machine.c LINK base)
target_compile_options(machine PRIVATE $<$<C_COMPILER_ID:GNU>:-fcx-limited-range>)

add_executable(bearing-iiosim feed.c main.c rig.c server.c session.c stream.c)
target_link_libraries(bearing-iiosim PRIVATE cli machine recording signal)
install(TARGETS bearing-iiosim)
