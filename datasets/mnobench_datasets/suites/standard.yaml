summary: Which architecture is best on the field's four standard problems, in 30 seconds each?
datasets: [fno-burgers, fno-darcy, fno-navier-stokes, dehoop-helmholtz]
# With one operator, `deeponet-blind` is `deeponet`. `ensemble` needs a longer budget.
models:
  - mean
  - {name: persistence, datasets: [fno-navier-stokes]}
  - multigrid
  - resnet
  - unet
  - fno
  - ffno
  - gino
  - transolver
  - linear-no
  - mno
  - separable
  - deeponet
  - mionet
  - prose
  - koopman
  - mlp
  - pca-net
  - kernel
  - sketched-kernel
  - deep-vvrkhs
training: {seconds: 30}
bounds: [holdout]
