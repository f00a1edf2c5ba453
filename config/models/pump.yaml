# A pump seen through two sensors. A message may lack either.
format: 1
states: [off, running, cavitating]
initial: [0.5, 0.45, 0.05]  # the distribution at the first observation
transition:
  - [0.97, 0.029, 0.001]
  - [0.02, 0.97, 0.01]
  - [0.05, 0.15, 0.80]
emission:
  family: gaussian
  features: [current, vibration]
  means:
    - [0.1, 0.02]
    - [4.8, 0.9]
    - [4.1, 2.6]
  covariances:              # a matrix for each state; use `sds` for independent features
    - [[0.0025, 0], [0, 0.0001]]
    - [[0.09, 0.02], [0.02, 0.04]]
    - [[0.36, -0.1], [-0.1, 0.49]]
