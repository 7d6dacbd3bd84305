# A plant's configuration, with the keys that most sites use. docs/configuration.md lists them all.
# Check it with `bearingd --config FILE --check`; apply a change with SIGHUP.

state_dir: ./state # the database, alarms, baselines and captures

sources:
  # `bearingctl devices` prints this block for the sensors that it finds.
  - plugin: iio
    uri: ip:127.0.0.1:30431 # bearing-iiosim; a real sensor is at local:, usb:... or ip:HOST
    device: bearing-sim
    rate_hz: 20480
    points:
      # A new machine needs no model: its physics and its own healthy history judge it.
      - name: pump-de
        channel: accel_x
        rpm: 1800
        bearing: "6205" # or defects: [BPFO, BPFI, BSF, FTF], as multiples of the shaft speed
        iso_group: 2 # 15 to 300 kW
        mounting: rigid
        baseline: 24h # of running, learned once and then frozen

      # A model labels every window too. It knows only the machine that it was trained on.
      - name: pump-nde
        channel: accel_y
        rpm: 1800
        bearing: "6205"
        model: demo # a shipped model's name, or a path

sinks:
  - {plugin: zmq, bind: "tcp://127.0.0.1:5556"}
  - {plugin: sqlite}

captures:
  before: 8s # an alarm saves the waveform from before it...
  after: 2s # ...to after it
  every: 24h # and so does a schedule; 0 for none
  max_size: 2GB
