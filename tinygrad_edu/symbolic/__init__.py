"""Running the ordinary ops and rules on symbols, for formulas and for native code.

expressions.py  calls that have a shape and no numbers
simplify.py     folding constants and cancelling, as each expression is made
symbols.py      expressions that act like arrays
"""
