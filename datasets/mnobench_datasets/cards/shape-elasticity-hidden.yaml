summary: A loaded plate with a hole of varying shape, which models must infer from the mesh.
revision: 1
family: shape-elasticity
context: 0
n_alpha: 512
n_u: 8
n_validation: 32
n_holdout: 512
n_test: 128
training: {batch: 32, batch_n_u: 1}
