"""From rows of the manifest to the tensors that a model takes."""
