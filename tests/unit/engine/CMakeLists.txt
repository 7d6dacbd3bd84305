bearingd_test(kernels classifier)
bearingd_test(classifier classifier)
bearingd_test(network classifier)
