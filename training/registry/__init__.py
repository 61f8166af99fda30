"""Which model is current, and what is kept with it: its record, its card and its ONNX files."""
