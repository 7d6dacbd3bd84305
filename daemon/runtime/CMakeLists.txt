bearingd_library(control_client SOURCES control_client.c LINK base PkgConfig::JANSSON)
