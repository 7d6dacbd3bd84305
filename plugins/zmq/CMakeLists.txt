pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
bearingd_plugin(zmq SOURCES curve.c subscribers.c zmq.c LINK base PkgConfig::ZMQ)
