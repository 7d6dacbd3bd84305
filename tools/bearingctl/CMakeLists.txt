pkg_check_modules(WATCH REQUIRED IMPORTED_TARGET libzmq)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(bearingctl ${sources})
target_link_libraries(bearingctl PRIVATE
    cli
    dashboard
    control_client
    runtime
    PkgConfig::WATCH
    machine
    PkgConfig::JANSSON
    recording
    train
)
install(TARGETS bearingctl)
