"""A module for each kind of object that the driver writes."""
