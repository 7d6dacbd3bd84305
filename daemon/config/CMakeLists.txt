pkg_check_modules(YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)

bearingd_library(setting SOURCES setting.c setting_json.c LINK base PkgConfig::JANSSON)
bearingd_library(config SOURCES config.c document.c plugin_loader.c
                 LINK setting catalogue diagnosis PkgConfig::YAML ${CMAKE_DL_LIBS})
