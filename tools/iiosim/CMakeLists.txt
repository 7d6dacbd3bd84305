bearingd_library(machine SOURCES machine.c LINK base)

add_executable(bearing-iiosim feed.c main.c rig.c server.c session.c stream.c)
target_link_libraries(bearing-iiosim PRIVATE cli machine recording signal)
install(TARGETS bearing-iiosim)
