"""Graph to Design: placement, banks, locks, descriptors and routes, within every hardware limit."""
