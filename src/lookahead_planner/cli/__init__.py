"""The `lookahead` command, one file for each subcommand. Heavy imports wait until needed."""
