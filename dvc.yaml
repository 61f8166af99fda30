# A stage that builds on earlier nights has a `persist` output, which it verifies before it starts.
# That also keeps DVC's run cache from replaying results whose inputs it could not see.
stages:
  ingest:
    desc: Read new and changed files from every source into the store
    cmd: pestline stage ingest
    always_changed: true # Only a listing can tell.
    params:
      - sources
      - ingest
      - versions.yaml: [ingest]
    outs:
      - data/store:
          persist: true

  dedupe:
    desc: Match new photos against all photos
    cmd: pestline stage dedupe
    deps:
      - data/store
    params:
      - versions.yaml: [dedupe]
    outs:
      - data/links:
          persist: true

  assemble:
    desc: Give every file its status, label, group and split
    cmd: pestline stage assemble
    # It reads the last manifest that passed, and decisions that may be made while it runs.
    always_changed: true
    deps:
      - data/store
      - data/links
      - taxonomy.csv
    params:
      - dataset
      - versions.yaml: [assemble]
    outs:
      - data/dataset/manifest.parquet:
          persist: true

  validate:
    desc: The Great Expectations gate
    cmd: pestline stage validate
    deps:
      - data/dataset/manifest.parquet
      - taxonomy.csv
      - curation/accepted.json
    params:
      - dataset
      - ingest
      - validate
      - versions.yaml: [validate]
    outs:
      - data/gate:
          persist: true

  train:
    desc: Fit FPNT
    cmd: pestline stage train
    deps:
      - data/gate/passed.parquet
    params:
      - train
      - versions.yaml: [train]
    outs:
      - models/candidate

  evaluate:
    desc: Score the candidate, beside the baseline and the current model
    cmd: pestline stage evaluate
    deps:
      - data/gate/passed.parquet
      - models/candidate
    params:
      - versions.yaml: [evaluate]
    outs:
      - reports/predictions.parquet:
          persist: true
      - reports/evaluation.json:
          cache: false
          persist: true
      - reports/plots:
          persist: true
    metrics:
      - reports/metrics.json:
          cache: false
          persist: true

  promote:
    desc: Replace the current model, unless the candidate is worse
    cmd: pestline stage promote
    deps:
      - data/gate/passed.parquet
      - models/candidate
      - reports/metrics.json
      - curation/rollback.json
    params:
      - versions.yaml: [promote]
    outs:
      - models/current:
          persist: true
      - reports/promotion.json:
          cache: false
          persist: true

  train-finder:
    desc: Fit the finder, if its boxes have changed
    cmd: pestline stage train-finder
    deps:
      - data/gate/passed.parquet
    params:
      - finder
      - versions.yaml: [train-finder]
    outs:
      - models/finder-candidate:
          persist: true

  evaluate-finder:
    desc: Score the candidate on the test frames
    cmd: pestline stage evaluate-finder
    deps:
      - data/gate/passed.parquet
      - models/finder-candidate
    params:
      - versions.yaml: [evaluate-finder]
    metrics:
      - reports/finder-metrics.json:
          cache: false
          persist: true

  promote-finder:
    desc: Replace the current finder, unless the candidate is worse
    cmd: pestline stage promote-finder
    deps:
      - models/finder-candidate
      - reports/finder-metrics.json
      - curation/finder-rollback.json
    params:
      - versions.yaml: [promote-finder]
    outs:
      - models/finder:
          persist: true
      - reports/finder-promotion.json:
          cache: false
          persist: true

  survey:
    desc: Find, follow and name the insects in new frames and photos, and raise alerts
    cmd: pestline stage survey
    # It also reads decisions and thresholds, and fetches frames that it could not have before.
    always_changed: true
    deps:
      - data/dataset/manifest.parquet
      - models/current
      - models/finder
    outs:
      - data/sightings:
          persist: true

plots:
  - reports/plots
  - models/candidate/curves/plots/metrics:
      x: step
