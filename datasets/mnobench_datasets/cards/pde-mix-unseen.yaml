summary: As pde-mix, but three types appear only in the ood column, which no certificate covers.
revision: 1
family: pde-mix
settings:
  # Each is a new combination of terms that training has seen.
  unseen: [advection-diffusion, kdv-burgers, burgers-fisher]
n_alpha: 1024
n_u: 8
n_validation: 256
n_test: 1024
