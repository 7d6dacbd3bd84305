bearingd_library(cli SOURCES command.c help.c option.c outfile.c LINK setting)
