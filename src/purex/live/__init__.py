"""Experiments on real rewards: ask and tell, in memory or in a store, and `run`.

A *ticket* is a request for one reward. It is *open* until it is *settled*: either *told* its
reward, or *failed*. *Earlier data* are rewards gathered before the first ticket. Each of these
changes is an *event*, and a store is a log of events.

Rewards may come late and out of order, so an experiment reads its tickets in two ways. The
*sampler* chooses arms from every reward that has arrived. The *tester* looks for a verdict only in
the tickets before the first open one.

- `experiment` checks the caller's arguments, and keeps the state in step with the store.
- `config` is what is fixed at the start, and `state` is what follows from the events since.
- `sampler` and `tester` are the two parts of the state that do statistics.
- `pulling` and `run` drive an experiment with a function that gives rewards.
"""
