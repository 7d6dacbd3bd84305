# The configuration of bearingd.service. After a change: systemctl reload bearingd
state_dir: /var/lib/bearingd

# This source is the simulator, bearing-iiosim. `bearingctl devices` prints the block for your own
# sensors, to paste in its place.
sources:
  - plugin: iio
    uri: ip:127.0.0.1:30431
    device: bearing-sim
    points:
      - {name: simulated, channel: accel_x, model: demo, rpm: 1800, bearing: "6205"}

sinks:
  - {plugin: zmq, bind: "tcp://127.0.0.1:5556"}
  - {plugin: sqlite}
