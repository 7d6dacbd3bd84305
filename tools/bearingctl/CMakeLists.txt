file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(bearingctl ${sources})
target_link_libraries(bearingctl PRIVATE
    cli
    dashboard
    machine
    PkgConfig::JANSSON
    recording
    train
)
install(TARGETS bearingctl)
