bearingd_test(reference backprop classifier)
