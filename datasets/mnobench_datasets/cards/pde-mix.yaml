summary: Fourteen types of equation, given as symbols and as numbers ([WS] Example 2.7).
revision: 1
family: pde-mix
n_alpha: 1024
n_u: 8
n_validation: 256
n_test: 1024
