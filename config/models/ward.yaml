# Arrivals at a ward in an hour. With neither `prior` nor `initial`, it starts from the long-run
# share of each state.
format: 1
states: [quiet, busy, surge]
transition:
  - [0.94, 0.05, 0.01]
  - [0.04, 0.92, 0.04]
  - [0.01, 0.09, 0.90]
emission:
  family: poisson
  rates: [4, 11, 24]
