# What `cmake --install` adds to the programs and plugins, and the Debian package of it all.
set(root ${PROJECT_SOURCE_DIR})

install(TARGETS bearingd)
install(FILES ${root}/daemon/include/bearingd/plugin.h DESTINATION include/bearingd)
configure_file(bearingd.pc.in bearingd.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bearingd.pc DESTINATION share/pkgconfig)
install(DIRECTORY ${root}/etc/ DESTINATION ${BEARINGD_DATA_DIR} PATTERN *.rules EXCLUDE)
install(FILES ${root}/etc/70-bearingd.rules DESTINATION lib/udev/rules.d)
install(FILES ${root}/systemd/bearingd.sysusers DESTINATION lib/sysusers.d RENAME bearingd.conf)
install(DIRECTORY ${root}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${root}/README.md ${root}/ChangeLog DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(PROGRAMS ${root}/tools/demo TYPE BIN RENAME bearingd-demo)
install(CODE "set(source_dir [[${root}]])
              set(programs_dir [[${CMAKE_RUNTIME_OUTPUT_DIRECTORY}]])")
install(SCRIPT generate.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "bearingd <root@localhost>" CACHE STRING "Whoever builds the package")
set(CPACK_PACKAGE_DESCRIPTION
    "bearingd reads accelerometers through libiio, judges each rolling bearing by
a classifier, the machine's physics and its own healthy history, and tells
ZeroMQ, MQTT and SQLite what it found and why.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "procps, sqlite3, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS udev)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libiio-utils)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
include(CPack)
