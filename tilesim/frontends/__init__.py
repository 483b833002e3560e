"""Each front end reads one kind of source into a Graph or a Design."""
