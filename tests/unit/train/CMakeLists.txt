bearingd_test(split train)
