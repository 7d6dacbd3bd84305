pkg_check_modules(LIBIIO REQUIRED IMPORTED_TARGET libiio<1.0)

bearingd_plugin(iio SOURCES context.c decoder.c device.c plugin.c survey.c
                LINK base PkgConfig::LIBIIO)
# An abandoned attempt to connect may outlive the last instance, so its code must stay loaded.
target_link_options(plugin_iio PRIVATE -Wl,-z,nodelete)
