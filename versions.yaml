# Written by pestline; do not edit. A stage's number rises when a release of pestline outdates
# its results, so that DVC runs it again.
workspace: 5
ingest: 2
dedupe: 3
assemble: 2
validate: 2
train: 4
evaluate: 2
promote: 3
train-finder: 1
evaluate-finder: 1
promote-finder: 1
