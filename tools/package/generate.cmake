# Runs while installing, because only then is the prefix known: units, configuration and manuals.
cmake_policy(VERSION 4.4)
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
set(bin_dir "${prefix}/bin")
if(prefix MATCHES "^/usr(/local)?$")
    set(config_dir /etc/bearingd)
else()
    set(config_dir "${prefix}/etc/bearingd")
endif()
set(config_file "${config_dir}/bearingd.yaml")

if(EXISTS "$ENV{DESTDIR}${config_file}")
    message(STATUS "Keeping: $ENV{DESTDIR}${config_file}")
else()
    file(INSTALL "${source_dir}/systemd/bearingd.yaml" DESTINATION "${config_dir}")
endif()

string(RANDOM name)
set(made "${programs_dir}/../generated-${name}")
file(MAKE_DIRECTORY "${made}/units" "${made}/man" "${made}/completions")

file(READ "${source_dir}/systemd/sandbox.conf" sandbox)
foreach(unit bearingd bearingd-dashboard)
    configure_file("${source_dir}/systemd/${unit}.service.in" "${made}/units/${unit}.service" @ONLY)
endforeach()

foreach(program bearingd bearingctl bearing-iiosim)
    execute_process(COMMAND "${programs_dir}/${program}" --man-page COMMAND gzip -9n
                    OUTPUT_FILE "${made}/man/${program}.1.gz" COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND "${programs_dir}/${program}" --bash-completion
                    OUTPUT_FILE "${made}/completions/${program}" COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(INSTALL "${made}/units/" DESTINATION "${prefix}/lib/systemd/system")
file(INSTALL "${made}/man/" DESTINATION "${prefix}/share/man/man1")
file(INSTALL "${made}/completions/" DESTINATION "${prefix}/share/bash-completion/completions")
file(REMOVE_RECURSE "${made}")
