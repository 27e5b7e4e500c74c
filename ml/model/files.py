"""What the network's files are called in a bundle."""

WEIGHTS = "weights.safetensors"
INT8 = "int8-early.onnx", "int8-late.onnx"
