summary: As pde-mix, but three types of equation appear only in the out-of-distribution test.
revision: 1
family: pde-mix
settings:
  # Each is a new combination of terms that training has seen.
  unseen: [advection-diffusion, kdv-burgers, burgers-fisher]
n_alpha: 1024
n_u: 8
n_validation: 256
n_test: 1024
