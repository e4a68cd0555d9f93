summary: Heat and Burgers equations of varying viscosity ([WS] Example 2.6).
revision: 1
family: heat-burgers
n_alpha: 256
n_u: 16
