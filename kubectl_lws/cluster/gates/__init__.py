"""What can fail a rollout. A gate looks at every pass of the driver, and writes only to the record."""
