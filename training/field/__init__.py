"""What runs without torch: a promoted model, on files and for the service."""
