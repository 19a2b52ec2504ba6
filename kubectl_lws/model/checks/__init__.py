"""The option `checks`: what a release must pass. This package says what to ask and how to read the answer.
`cluster/gates` does the asking."""
