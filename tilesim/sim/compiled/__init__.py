"""The compiled engine lays the records out in memory, and runs their methods as native code."""
