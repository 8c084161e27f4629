"""How `gradcheck` works.

verdict.py      the course of a check
sandbox.py      float64 copies of the tensors that the function can reach (reach.py)
undoing.py      taking back the tensors that it stores
differences.py  the search for a mismatch between backward and finite differences
blame.py        its cause: an op's rule, or a cut in the graph
slips.py        what is wrong with that rule
"""
