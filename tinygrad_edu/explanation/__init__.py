"""Reading a graph to tell, derive, draw and export its backward pass."""

explain = None
