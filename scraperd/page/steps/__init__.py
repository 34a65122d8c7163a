"""This package compiles and runs specs. A spec, such as `css:.price >> number`, is a chain of steps.

To add a step, write a function that returns a `Step`, and list it in `catalog.KINDS`.
"""
