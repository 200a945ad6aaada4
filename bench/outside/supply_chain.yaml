# The serial chain of Hubbs et al.'s OR-Gym, in gym-invmgmt's format: market, shop, warehouse, plant, supplier.
nodes:
  - {id: 0}
  - {id: 1, I0: 100, h: 0.15}
  - {id: 2, I0: 100, h: 0.10}
  - {id: 3, I0: 200, h: 0.05, C: 90, o: 0.0, v: 1.0}
  - {id: 4}
edges:
  - {from: 1, to: 0, p: 2.0, b: 0.1, demand_dist: poisson, dist_param: {mu: 20}}
  - {from: 2, to: 1, L: 3, p: 1.5, g: 0.0}
  - {from: 3, to: 2, L: 5, p: 1.0, g: 0.0}
  - {from: 4, to: 3, L: 10, p: 0.75, g: 0.0}
