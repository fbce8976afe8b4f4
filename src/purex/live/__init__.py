"""Experiments on real rewards: ask and tell, in memory or in a store, and `run`.

A *ticket* is a request for one pull. It is *open* until it is *settled*: either *told* its
rewards, or *failed*. *Earlier data* are rewards gathered before the first ticket. Each of these
changes is an *event*, and a store is a log of events.

Rewards may come late and out of order, so an experiment reads its tickets in two ways. The
*sampler* chooses pulls from every reward that has arrived. The *tester* looks for a verdict only in
the tickets before the first open one.

- `experiment` is the public class, and `head_start` has its methods for earlier data. `keeping`
  keeps its state in step with the store.
- `outcomes` and `earlier` check what the caller tells, against the `catalog` of what can be pulled.
- `config` is what is fixed at the start, and `state` is what follows from the events since.
- `replay` builds the state from a store, and `checkpointing` saves it there for the next time, if
  the structure is `self_contained`.
- `ledger` is the part of the state that adds up costs.
- `sampler` and `tester` are the two parts of the state that do statistics.
- `items` and `periods` are the two other ways to gather evidence, and `control` adds contrasts.
- `run` and `pulling` drive an experiment with a function that gives rewards. `dispatch` says which
  calls are made when, and `workers` where; `progress` shows them, and `resuming` reopens a store.
"""
