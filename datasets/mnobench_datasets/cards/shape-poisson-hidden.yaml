summary: Poisson's equation on star-shaped domains, whose shape models must infer from the mesh.
revision: 1
family: shape-poisson
context: 0
n_alpha: 512
n_u: 8
n_validation: 32
n_holdout: 512
n_test: 128
training: {batch: 32, batch_n_u: 1}
