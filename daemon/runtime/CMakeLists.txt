bearingd_library(control_client SOURCES control_client.c LINK base PkgConfig::JANSSON)
bearingd_library(capture_store SOURCES capture_store.c LINK base PkgConfig::JANSSON)

pkg_check_modules(RUNTIME REQUIRED IMPORTED_TARGET GLOBAL sndfile)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
bearingd_library(runtime
    SOURCES capture_writer.c clerk.c control_requests.c journal.c labeller.c loaded_model.c message.c
            point.c publisher.c recorder.c runtime.c sink.c source.c status.c store.c timebase.c
            verdicts.c workers.c
    LINK capture_store classifier config diagnosis signal PkgConfig::RUNTIME)
bearingd_library(service SOURCES control_server.c service.c
                 LINK runtime control_client PkgConfig::SYSTEMD)
