"""Run on Dask's workers, while the process that the user started keeps the journal.

Dask finds the workers, secures the connections and notices which are lost. The work itself goes
over one stream to each worker and not through the scheduler, for two reasons. A task that Dask
ran again by itself would be a request that no budget had counted. And a worker must hear that a
result is committed before it acts on it, which takes an answer in the middle of a task.
"""
