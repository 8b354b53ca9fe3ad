"""One module a suite, each with `run(context) -> Iterator[Row]`."""
