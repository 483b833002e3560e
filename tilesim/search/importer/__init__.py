"""The importer reads a model with the ONNX front end, and simulates its plans until one fits."""
