"""This package turns an ONNX model into a workload that fits a machine. docs/import.md is the manual.

model, graph, nodes      read the file, walk its nodes, and fold those that are constant
windows, pointwise       turn each operator into a layer, or fuse it into the one before
layers, views, reorder   the network, where each element of a tensor is stored, and how a DMA moves it
lowering, slicing        give layers their types, skip connections their buffers, and long sums their slices
stem                     lets a first convolution read a grey image as it comes
splits, plan, fitting    cut each layer across tiles, spend the budget, and prove the plan by simulating it
calls, workload, text    the kernels, buffers and links, as YAML
frames, folder           the data that comes in, and the files that go out
convert                  all of that, in order
"""
