"""The lockstep planner and its simulation. Pure: `plan`, `diff` and the driver all call the same code."""
