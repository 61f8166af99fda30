# Written by pestline; do not edit. A stage's number rises when a release of pestline outdates
# its results, so that DVC runs it again.
workspace: 2
ingest: 1
dedupe: 2
assemble: 1
validate: 1
train: 2
evaluate: 1
promote: 2
