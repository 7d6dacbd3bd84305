pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET GLOBAL sndfile)
pkg_check_modules(MATIO REQUIRED IMPORTED_TARGET GLOBAL matio)
pkg_check_modules(HDF5 REQUIRED IMPORTED_TARGET GLOBAL hdf5)
find_library(CSV_LIBRARY csv REQUIRED)

bearingd_library(notation SOURCES notation.c)
bearingd_library(table SOURCES table.c LINK base notation ${CSV_LIBRARY})
bearingd_library(recording
    SOURCES arrays.c cells.c layout.c lines.c mat5.c mat73.c matlab.c offer.c preamble.c
            recording.c sound.c text.c cadence.c unit.c
    LINK base notation PkgConfig::SNDFILE PkgConfig::MATIO PkgConfig::HDF5)
bearingd_plugin(file SOURCES plugin.c LINK recording)
