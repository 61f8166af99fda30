"""What tests and benchmarks share: workspaces, an S3 server, and photos to try them on."""
