bearingd_library(cli SOURCES command.c help.c option.c LINK setting)
