pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
find_file(DYGRAPHS_SCRIPT dygraph.min.js PATHS /usr/share/javascript/dygraphs REQUIRED)

bearingd_library(dashboard
    SOURCES actions.c assets.c evidence.c guard.c metrics.c routes.c server.c views.c
    LINK control_client capture_store database recording signal PkgConfig::MICROHTTPD)

target_compile_definitions(dashboard PRIVATE DYGRAPHS="${DYGRAPHS_SCRIPT}")
