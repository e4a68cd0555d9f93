family: heat-burgers
settings: {sensors: 8, nodes: 8, inputs: {modes: 2}}
n_alpha: 16
n_u: 2
n_validation: 16
n_holdout: 128
n_test: 8
