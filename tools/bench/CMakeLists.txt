add_executable(bench-training training.c)
target_link_libraries(bench-training PRIVATE backprop cli)
