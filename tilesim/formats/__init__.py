"""Users' files: .npy, PLIO text and traffic CSV."""
