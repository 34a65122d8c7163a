"""The steps that a spec is made of. A new one is a function that makes a `Step`, and an entry in `catalog.KINDS`."""
