bearingd_library(control_client SOURCES control_client.c LINK base PkgConfig::JANSSON)
bearingd_library(capture_store SOURCES capture_store.c LINK base PkgConfig::JANSSON)
