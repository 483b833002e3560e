"""A model becomes a workload whose layers take turns on the array.

walk                     visits the nodes, folds the constant ones, and keeps integer work on the host
tensors                  records where each element is stored, so that rearranging moves no data
formulas                 delays pointwise nodes, and recognises the activations and norms that they spell out
operators, site          say what each node becomes, with products, images and attention
expansion                gives the standard's definition of an operator that has no kernel
fusion, writer           merge layers, and write the YAML
"""
