"""How models are written: a folder of checked arrays, and an ONNX graph."""
