summary: Which of thirteen architectures is best on two small problems, with a short training budget?
seeds: [0]
datasets: [green, heat-burgers]
models:
  - mean
  - mno
  - separable
  - deeponet
  - deeponet-blind
  - mionet
  - prose
  - koopman
  - mlp
  - fno
  - kernel
  - sketched-kernel
  - deep-vvrkhs
training: {steps: 500}
