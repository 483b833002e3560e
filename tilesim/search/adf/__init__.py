"""An ADF graph's `main` runs beside the simulator, which answers the calls that wait for results."""
