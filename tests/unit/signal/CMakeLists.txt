bearingd_test(field signal PkgConfig::JANSSON)
bearingd_test(resampler signal)
