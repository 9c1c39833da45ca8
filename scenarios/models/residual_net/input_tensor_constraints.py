from sympy import Symbol

S0 = Symbol("S0")

dynamic_dim_constraint_symbol2example_value = {S0: 2}

dynamic_dim_constraint_input_shapes = [([S0, 3, 12, 12], "L_x_")]
