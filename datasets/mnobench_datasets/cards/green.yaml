summary: Poisson problems on intervals of varying length ([WS] Example 2.5).
revision: 1
family: green
n_alpha: 256
n_u: 16
