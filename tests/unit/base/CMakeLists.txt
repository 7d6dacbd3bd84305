bearingd_test(ring base)
bearingd_test(setting setting)
