add_subdirectory(backprop)
