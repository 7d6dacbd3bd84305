bearingd_test(learner backprop)
bearingd_test(model model)
bearingd_test(reference backprop classifier)
bearingd_test(training_convolution backprop)
