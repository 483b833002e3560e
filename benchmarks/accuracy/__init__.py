"""Published timings of AMD's AI Engines, rebuilt as workloads. docs/accuracy.md has the method."""
