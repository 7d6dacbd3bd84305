bearingd_library(catalogue SOURCES catalogue.c LINK diagnosis table)
