"""How a register tile multiplies: in floats, or in integers that are rounded just before.

`floats` has the tile itself. `integers` adds the scales, `rounding` makes integers of a layer's inputs, and
`instructions` has one record for each way in which processors multiply them. `paired` saves a third of the
multiplications on some of them.
"""
