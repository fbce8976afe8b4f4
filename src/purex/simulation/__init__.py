"""Many runs on known means.

A *run* is one simulated experiment. A *job* is the numbered runs of one rule on one problem, and a
*batch* is some consecutive runs of a job, finished. A *task* asks a worker for one batch. A *sweep*
is several jobs, whose batches a *checkpoint* keeps on disk.
"""
