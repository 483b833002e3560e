"""What the hardware would be loaded with, as plain tables."""
