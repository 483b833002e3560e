"""The compiled engine: the same actors, locks and streams, timing only, in one native event loop."""
