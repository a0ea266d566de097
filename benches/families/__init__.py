"""The cases of compare.py, a family to a module. Each case is a function that yields rows."""
