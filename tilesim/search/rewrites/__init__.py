"""These rewrites change how a workload is laid out, and keep every value that it computes.

orders     turns a pattern into the elements that it visits, and back
draft      holds a workload while it is rewritten
kernels    resizes a kernel's calls, copies it, merges its copies, or lets kernels share a core
buffers    spreads a link over streams, and cuts a buffer that has too many links
depths     gives buffers and blocks more copies, or hands a buffer over in bands
frames     puts several frames into an iteration
rolling    finds the `for` loops in a list of links
writing    writes a draft as YAML
"""
