"""This package reads and writes users' data files: .npy, PLIO text and traffic CSV."""
