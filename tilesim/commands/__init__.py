"""The command line's commands, a module each: `add_options(parser)`, and `execute(options)` for its answer."""
