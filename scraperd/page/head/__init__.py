"""The quick way to a title: from as little of a page's start as is safe."""
