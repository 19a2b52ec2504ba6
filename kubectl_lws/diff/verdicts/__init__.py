"""Says what a change does to the pods of one set or one plain LWS."""
