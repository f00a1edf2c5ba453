# The umbrella world: is it raining, judged by whether a colleague brings an umbrella?
format: 1
states: [rain, sun]
prior: [0.5, 0.5]          # the belief one step before the first observation
transition:                # row = from, column = to
  - [0.7, 0.3]
  - [0.1, 0.9]
emission:
  family: categorical
  symbols: [umbrella, none]
  probabilities:           # a row for each state
    - [0.9, 0.1]
    - [0.2, 0.8]
