bearingd_library(setting SOURCES setting.c LINK base)
