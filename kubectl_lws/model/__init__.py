"""The typed DisaggregatedSet: its options, its validation and its revision."""
