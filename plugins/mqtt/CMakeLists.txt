pkg_check_modules(MOSQUITTO REQUIRED IMPORTED_TARGET libmosquitto)
bearingd_plugin(mqtt SOURCES mqtt.c session.c LINK base PkgConfig::MOSQUITTO)
# A thread that waits for a name server may outlive its sink.
target_link_options(plugin_mqtt PRIVATE -Wl,-z,nodelete)
