bearingd_add_folders(.)

add_executable(bearingd main.c)
target_link_libraries(bearingd PRIVATE cli service)
