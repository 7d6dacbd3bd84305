cmake_minimum_required(VERSION 4.4)
project(bearingd VERSION 0.1.0 DESCRIPTION "Real-time bearing condition monitoring" LANGUAGES C)

if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
    message(FATAL_ERROR "bearingd needs GCC 16 or Clang 22, and ${CMAKE_C_COMPILER} is version "
        "${CMAKE_C_COMPILER_VERSION}. Remove ${PROJECT_BINARY_DIR}, and name a newer one in CC.")
endif()

include(GNUInstallDirs)
include(CTest)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(BEARINGD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(BEARINGD_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_SKIP_RPATH ON) # CMake would pad it with an empty entry, which means the current folder
set(CMAKE_COMPILE_WARNING_AS_ERROR ${BEARINGD_WERROR})
add_compile_definitions(_GNU_SOURCE BEARINGD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-truncation -Wstrict-prototypes
                    -Wmissing-prototypes -fstack-protector-strong -fno-math-errno)
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>) # `omp simd` is only a hint
add_link_options(-Wl,--as-needed -Wl,-z,relro)
if(BEARINGD_SANITIZE)
    add_compile_options(-fsanitize=${BEARINGD_SANITIZE} -fno-sanitize-recover=all -g1)
    add_link_options(-fsanitize=${BEARINGD_SANITIZE})
endif()

# The build tree has the installed layout, so programs find their parts the same way in both.
set(BEARINGD_PLUGIN_DIR lib/bearingd)
set(BEARINGD_DATA_DIR share/bearingd)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/etc ${PROJECT_BINARY_DIR}/${BEARINGD_DATA_DIR} SYMBOLIC)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

add_library(plugin_api INTERFACE)
target_include_directories(plugin_api INTERFACE daemon/include)

# bearingd_library(NAME SOURCES file... LINK target...): headers are named from the parent folder.
function(bearingd_library name)
    cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
    add_library(${name} STATIC ${ARG_SOURCES})
    target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
    target_link_libraries(${name} PUBLIC plugin_api m ${ARG_LINK})
endfunction()

# bearingd_plugin(NAME SOURCES file... LINK target...): builds and installs NAME.so.
function(bearingd_plugin name)
    cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
    add_library(plugin_${name} MODULE ${ARG_SOURCES})
    target_link_libraries(plugin_${name} PRIVATE plugin_api m ${ARG_LINK})
    set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${BEARINGD_PLUGIN_DIR})
    install(TARGETS plugin_${name} LIBRARY DESTINATION ${BEARINGD_PLUGIN_DIR})
endfunction()

# Adds every folder below `parent` that has a CMakeLists.txt.
function(bearingd_add_folders parent)
    file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
    foreach(list IN LISTS lists)
        cmake_path(GET list PARENT_PATH folder)
        add_subdirectory(${folder})
    endforeach()
endfunction()

add_subdirectory(daemon)
bearingd_add_folders(plugins)
bearingd_add_folders(tools)
if(BUILD_TESTING)
    add_subdirectory(tests/unit)
    add_subdirectory(tests/fuzz)
endif()
