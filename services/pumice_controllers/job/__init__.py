"""The job controller: a vcjob gets its PodGroup, then its pods, and ends as its policies say.

`decision.decide` makes a plan, without I/O, from the job, its ledger and its pods. `controller` carries it out.
"""
