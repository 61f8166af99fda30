# Every parameter is explained in docs/parameters.md.

sources:
  uploads:
    uri: uploads # s3://bucket/prefix, or a folder
    layout: "{label}" # the leading folders of a key, such as "{device}/{label}"
    licence: not stated

workers:
  processes: null # null: one for each core
  dask_scheduler: null # such as tcp://scheduler:8786

ingest:
  size: 1000
  resize: pad # pad: exactly size × size; fit: only shrink
  jpeg_quality: 90

dataset:
  min_per_class: 100
  below_minimum: wait # wait: a small class waits; fail: it stops the night
  visit_gap_minutes: 30
  # test_devices: [trap-7] # never trained on, and scored apart

validate:
  max_unreadable_rise: 0.2
  silent_days: 3
  max_class_shift: 0.1

train:
  preset: nightly # nightly, accurate or paper

finder:
  steps: 3600 # of a first training on boxed frames

schedule:
  cron: "0 2 * * *"
  timezone: UTC
  approve_promotions: false
  task_timeout_hours: 12
