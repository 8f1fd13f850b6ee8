"""The job controller: a vcjob gets its PodGroup, then its pods, and ends as its policies say.

`plan.decide` makes every decision, without I/O, from the job, its ledger and its pods. `controller` carries it out.
"""
