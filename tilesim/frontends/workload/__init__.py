"""This front end reads a workload's YAML into a Graph."""
