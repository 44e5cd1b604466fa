"""Model bundles: an ONNX actor and the manifest that says how to use it."""
