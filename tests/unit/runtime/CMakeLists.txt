bearingd_test(timebase runtime)
bearingd_test(journal runtime)
bearingd_test(labeller runtime)
