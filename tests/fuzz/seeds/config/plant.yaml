state_dir: ./state
workers: 2
captures: {before: 5s, every: 24h, max_size: 2GiB}
sources:
  - plugin: iio
    device: &name adc
    attributes: {mode: fast, voltage0/gain: 4}
    points:
      - {name: *name, channel: voltage0, mv_per_g: 100, rpm: 1480, defects: [3.58, 5.42, 2.36, 0.4]}
  - {plugin: file, path: "a.wav", loop: yes, points: [{name: fan, unit: g, bearing: "6205"}]}
sinks:
  - {plugin: mqtt, host: 127.0.0.1}
